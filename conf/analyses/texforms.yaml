# @package analyses.texforms
_target_: toposom.benchmarks.texforms.texforms
enabled: true
during_fit: true
stimuli: texforms
# Each contrast of the originals, with the same one of the texforms.
contrasts:
  animacy: animacy_texforms
  size: size_texforms
