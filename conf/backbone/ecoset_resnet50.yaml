# Supervised on Ecoset: the weights that thingsvision uses.
defaults: [_base, _self_]
library: torchvision
name: resnet50.IMAGENET1K_V1
url: https://osf.io/gd9kn/download
num_classes: 565
spatial_layers: [layer1, layer2, layer3, layer4]
