early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: ${oc.select:finetune.monitor,som/quantization_error}
  patience: 3
