# Supervised on Ecoset: the weights that thingsvision uses.
defaults: [_base, _self_]
library: torchvision
name: alexnet
url: https://osf.io/t6h3c/download
num_classes: 565
spatial_layers: [conv1, conv2, conv3, conv4, conv5]
