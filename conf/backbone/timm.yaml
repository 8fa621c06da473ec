# Any timm model: backbone=timm backbone.name=convnext_tiny.fb_in1k
defaults: [_base, _self_]
library: timm
name: ???
