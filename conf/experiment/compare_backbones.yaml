# @package _global_
# Which motifs appear in which network?
defaults: [published, _self_]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet18,resnet50,vgg16,dino_vits16,dinov2_vits14,untrained
      seed: range(5)
