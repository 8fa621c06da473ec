# Supervised on Places365 (weights CC BY).
defaults: [_base, _self_]
library: torchvision
name: alexnet
url: http://places2.csail.mit.edu/models_places365/alexnet_places365.pth.tar
num_classes: 365
preprocessing: {squash: true}
spatial_layers: [conv1, conv2, conv3, conv4, conv5]
