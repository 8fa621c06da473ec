# The control: ResNet-18 with random weights.
defaults: [_base, _self_]
library: timm
name: resnet18.tv_in1k
pretrained: false
spatial_layers: [layer1, layer2, layer3, layer4]
