# @package _global_
# At what depth do the motifs appear? Every block of any backbone.
defaults: [published, _self_]
layer: all
images:
  resample: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(5)
