# @package _global_
# Does the visual diet matter? AlexNet on ImageNet, Ecoset and Places.
defaults: [published, _self_]
images:
  resample: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: alexnet,ecoset_alexnet,places_alexnet
      seed: range(5)
