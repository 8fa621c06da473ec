# @package _global_
# Does the training objective matter?
defaults: [published, _self_]
images:
  resample: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: alexnet,barlow_alexnet,ipcl_alexnet,resnet50,barlow_resnet50
      seed: range(5)
