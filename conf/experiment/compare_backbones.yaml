# @package _global_
# Which motifs appear in which network, and at what depth?
defaults: [published, _self_]
layer: all
# `toposom compare` draws the study, and `toposom report RUN` any one of its maps.
figures: false
images:
  resample: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet18,resnet50,vgg16,dino_vits16,dinov2_vits14,untrained
      seed: range(5)
