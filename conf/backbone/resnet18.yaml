# Supervised on ImageNet.
defaults: [_base, _self_]
library: timm
name: resnet18.tv_in1k
spatial_layers: [layer1, layer2, layer3, layer4]
