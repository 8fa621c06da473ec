name: diets
description: Does the visual diet matter?
project: toposom
program: train.py
method: grid
parameters:
  backbone:
    values: [alexnet, ecoset_alexnet, places_alexnet]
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
