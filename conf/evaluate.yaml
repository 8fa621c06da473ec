defaults:
  - common
  - _self_
  - experiment: null

# A map.ckpt or its run folder. It brings the backbone, layer and map.
checkpoint: null
# By default the checkpoint's.
readout: null
