# Supervised on ImageNet and Places, in Caffe: the network of Mohsenzadeh et al.
# It subtracts its own mean image.
defaults: [_base, _self_]
library: toposom
name: hybrid_alexnet
url: http://places.csail.mit.edu/model/hybridCNN_upgraded.tar.gz
preprocessing: {size: 227, squash: true, mean: [0.0, 0.0, 0.0], std: [1.0, 1.0, 1.0]}
spatial_layers: [conv1, conv2, conv3, conv4, conv5]
