# @package analyses.cortex
_target_: toposom.analyses.cortex.cortex
enabled: true
during_fit: true
stimuli: floc
