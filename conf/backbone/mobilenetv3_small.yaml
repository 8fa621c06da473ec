# Supervised on ImageNet.
defaults: [_base, _self_]
library: timm
name: mobilenetv3_small_100.lamb_in1k
spatial_layers: [blocks.0, blocks.1, blocks.3, blocks.4]
