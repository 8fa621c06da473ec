# @package analyses.cortex
_target_: toposom.benchmarks.vtc.cortex
enabled: true
during_fit: true
# The first of these that the run has.
stimuli: [floc_full, floc]
