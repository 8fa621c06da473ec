# @package _global_
# At what depth do the motifs appear? For another backbone, list its layers too.
defaults: [published, _self_]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      layer: layer1,layer2,layer3,layer4
      seed: range(5)
