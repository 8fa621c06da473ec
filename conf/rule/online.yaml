name: online
epochs: ${toposom.epochs:100}
batch_size: 32
learning_rate: 0.3
# Where the kernel's width starts; null is half the longer side.
sigma: null
