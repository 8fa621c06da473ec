# The map after each epoch, for evaluate.py.
checkpoints:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  dirpath: ${hydra:runtime.output_dir}/checkpoints
  filename: "{epoch}"
  save_top_k: -1
