# @package stimuli.floc_full
# All 144 images of each fLoc category, as the people in the cortex data saw them. floc has 30.
defaults:
  - /stimuli/floc@_here_
  - _self_
source: floc_full
