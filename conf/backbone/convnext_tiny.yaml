# Supervised on ImageNet.
defaults: [_base, _self_]
library: timm
name: convnext_tiny.fb_in1k
spatial_layers: [stages.0, stages.1, stages.2, stages.3]
