defaults:
  - common
  - _self_
  - experiment: null

# The share of the training images that is held out, for som/val_quantization_error.
validation_fraction: 0
