# Barlow Twins on ImageNet, AlexNet with group normalization.
defaults: [_base, _self_]
library: toposom
name: barlow_alexnet
url: https://visionlab-pretrainedmodels.s3.amazonaws.com/model_zoo/barlowtwins/alexnetgn_barlowtwins_imagenet_final-975ccbd885.pth.tar
sha256: 975ccbd885
spatial_layers: [conv1, conv2, conv3, conv4, conv5]
