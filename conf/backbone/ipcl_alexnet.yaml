# Instance-prototype contrastive learning on ImageNet, AlexNet with group normalization.
defaults: [_base, _self_]
library: toposom
name: ipcl_alexnet
url: https://visionlab-pretrainedmodels.s3.amazonaws.com/project_instancenet/ipcl/06_instance_imagenet_AlexNet_n5_lr03_pct40_t07_div1000_e100_bs128_bm20_gn_stack_final_weights_only.pth.tar
sha256: 51bcc71556
spatial_layers: [conv1, conv2, conv3, conv4, conv5]
