# @package _global_
# Doshi & Konkle (2023) as printed. ImageNet and the two localizers are yours to bring.
defaults:
  - override /backbone: alexnet
  - override /images: imagenet_val
  - override /stimuli: [animacy_size, texforms, cohen, color_localizer]
  - override /rule: online
layer: relu7
readout: dot
features:
  scale: none
