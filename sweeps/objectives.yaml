name: objectives
description: Does the training objective matter?
project: toposom
program: train.py
method: grid
parameters:
  backbone:
    values: [alexnet, barlow_alexnet, ipcl_alexnet, resnet50, barlow_resnet50]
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
