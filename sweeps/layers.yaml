name: layers
description: At what depth do the motifs appear?
project: toposom
program: train.py
method: grid
parameters:
  # ResNet-18's blocks. Never `all`: an agent gives a job one run id, and that makes several runs.
  layer:
    values:
      [layer1.0, layer1.1, layer2.0, layer2.1, layer3.0, layer3.1, layer4.0, layer4.1, penultimate]
  seed:
    values: [0, 1, 2, 3, 4]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=published
  - images.resample=true
  - wandb.mode=online
  - ${args_no_hyphens}
