# Your own network: backbone=module backbone.model._target_=pkg.Net
defaults: [_base, _self_]
library: module
# Left as it is, the name is that of the network's class.
name: module
model:
  _target_: ???
