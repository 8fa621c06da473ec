name: map_sizes
description: Do the motifs depend on the map's size?
project: toposom
program: train.py
method: grid
parameters:
  map.shape:
    values: ["[5,5]", "[10,10]", "[20,20]", "[30,30]", "[40,40]"]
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
