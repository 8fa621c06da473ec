# @package _global_
# For evaluate.py: Mohsenzadeh et al.'s own set-up. Put the four RDM files beside the 156 images,
# or set stimuli.twins156.brain.ROI.path to each one's path.
defaults:
  - override /backbone: hybrid_alexnet
  - override /stimuli: twins156
  - override /analyses: spatial_rsa
stimuli:
  twins156:
    brain:
      EVC: {path: EVC.mat, order: natural}
      LO: {path: LO.mat, order: natural}
      fusiform: {path: fusiform.mat, order: natural}
      PHC: {path: PHC.mat, order: natural}
analyses:
  spatial_rsa:
    pairs:
      twins156: [fusiform, PHC]
