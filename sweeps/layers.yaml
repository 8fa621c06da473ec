name: layers
description: At what depth do the motifs appear?
project: toposom
program: train.py
method: grid
parameters:
  layer:
    values: [layer1, layer2, layer3, layer4]
  seed:
    values: [0, 1, 2, 3, 4]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=published
  - wandb.mode=online
  - ${args_no_hyphens}
