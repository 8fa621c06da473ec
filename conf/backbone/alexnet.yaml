# Supervised on ImageNet: the network of Doshi & Konkle.
defaults: [_base, _self_]
library: torchvision
name: alexnet
url: https://download.pytorch.org/models/alexnet-owt-7be5be79.pth
sha256: 7be5be79
spatial_layers: [conv1, conv2, conv3, conv4, conv5]
