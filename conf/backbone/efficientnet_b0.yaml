# Supervised on ImageNet.
defaults: [_base, _self_]
library: timm
name: efficientnet_b0.ra_in1k
spatial_layers: [blocks.1, blocks.2, blocks.4, blocks.6]
