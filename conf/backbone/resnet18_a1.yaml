# Supervised on ImageNet, with the A1 recipe of Wightman et al. 2021.
defaults: [_base, _self_]
library: timm
name: resnet18.a1_in1k
spatial_layers: [layer1, layer2, layer3, layer4]
