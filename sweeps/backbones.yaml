name: backbones
description: Which motifs appear in which network, at its penultimate layer?
project: toposom
program: train.py
method: grid
parameters:
  backbone:
    values: [resnet18, resnet50, vgg16, dino_vits16, dinov2_vits14, untrained]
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
