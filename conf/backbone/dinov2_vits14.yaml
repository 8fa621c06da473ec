# DINOv2, at 224 pixels rather than 518.
defaults: [_base, _self_]
library: timm
name: vit_small_patch14_dinov2.lvd142m
image_size: 224
spatial_layers: [blocks.2, blocks.5, blocks.8, blocks.11]
