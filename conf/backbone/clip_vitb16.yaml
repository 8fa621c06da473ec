# CLIP's image encoder.
defaults: [_base, _self_]
library: timm
name: vit_base_patch16_clip_quickgelu_224.openai
spatial_layers: [blocks.2, blocks.5, blocks.8, blocks.11]
