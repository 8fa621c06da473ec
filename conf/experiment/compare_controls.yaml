# @package _global_
# A trained network beside an untrained one and pixels, on learned and random maps.
defaults: [published, _self_]
images:
  resample: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: resnet18,untrained,pixels
      rule: batch,random
      seed: range(5)
