# OpenAI's CLIP.
defaults: [_base, _self_]
library: timm
name: resnet50_clip.openai
spatial_layers: [stages.0, stages.1, stages.2, stages.3]
