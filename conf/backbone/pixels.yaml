# The control without a network: 64 × 64 RGB values in 0..1.
defaults: [_base, _self_]
library: toposom
name: pixels
preprocessing: {size: 64, resize: 64, mean: [0.0, 0.0, 0.0], std: [1.0, 1.0, 1.0]}
aliases: {penultimate: pixels}
