# DINO on ImageNet.
defaults: [_base, _self_]
library: timm
name: vit_small_patch16_224.dino
spatial_layers: [blocks.2, blocks.5, blocks.8, blocks.11]
