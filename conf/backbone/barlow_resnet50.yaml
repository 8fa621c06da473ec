# Barlow Twins on ImageNet.
defaults: [_base, _self_]
library: torchvision
name: resnet50.IMAGENET1K_V1
url: https://dl.fbaipublicfiles.com/barlowtwins/ep1000_bs2048_lrw0.2_lrb0.0048_lambd0.0051/resnet50.pth
sha256: cf015f40cc
num_classes: 0
spatial_layers: [layer1, layer2, layer3, layer4]
