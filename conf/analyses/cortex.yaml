# @package analyses.cortex
_target_: toposom.analyses.cortex.cortex
enabled: true
stimuli: floc
