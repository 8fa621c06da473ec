# Supervised on ImageNet.
defaults: [_base, _self_]
library: timm
name: vgg16.tv_in1k
spatial_layers: [pool2, pool3, pool4, pool5]
