# Supervised on Ecoset: the weights that thingsvision uses.
defaults: [_base, _self_]
library: torchvision
name: vgg16
url: https://osf.io/z5uf3/download
num_classes: 565
spatial_layers: [pool2, pool3, pool4, pool5]
