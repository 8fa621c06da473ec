# Any torchvision classifier: backbone=torchvision backbone.name=resnet50.IMAGENET1K_V2
defaults: [_base, _self_]
library: torchvision
name: ???
