name: gradient
epochs: ${toposom.epochs:100}
batch_size: 32
learning_rate: 0.3
# Where the kernel's width starts; null is half the longer side.
sigma: null
# Any class of torch.optim. Add its arguments with +rule.optimizer_settings.NAME=VALUE.
optimizer: SGD
optimizer_settings: {}
