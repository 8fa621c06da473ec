# @package _global_
# For evaluate.py, with no map: each location of each layer against fMRI data.
defaults:
  - override /stimuli: [objects92, twins78, floc_vtc]
  - override /analyses: [spatial_rsa, searchlight]
