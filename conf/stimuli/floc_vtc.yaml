# @package stimuli.floc
# The set floc, with 7 subjects' RDMs over its 10 categories. Spatial RSA then caches whole layers.
defaults:
  - /stimuli/floc@_here_
  - _self_
caveat: fLoc's objects are roughly centered, and the RDMs cover only 10 categories.
brain:
  VTC: {cortex: VTC_anat}
  VTC_lateral: {cortex: VTC_lateral}
  VTC_medial: {cortex: VTC_medial}
  V1: {cortex: hOc1}
