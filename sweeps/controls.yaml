name: controls
description: What do the controls show?
project: toposom
program: train.py
method: grid
parameters:
  backbone:
    values: [resnet18, untrained, pixels]
  rule:
    values: [batch, random]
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
