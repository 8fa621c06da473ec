# @package _global_
# Do the motifs depend on the map's size? Fig. S11 of Doshi & Konkle.
defaults: [published, _self_]
images:
  resample: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      map.shape: "[5,5],[10,10],[20,20],[30,30],[40,40]"
      seed: range(5)
