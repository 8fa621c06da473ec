# @package _global_
# The 1,300 photos and every published set that can be fetched.
defaults:
  - override /images: photos
  - override /stimuli: [animacy_size, texforms, floc, objects92, twins78]
map:
  # Fixed, so that backbones can be compared, unless you ask for a number of units.
  shape: ${toposom.unless:${map.units},[20,20]}
