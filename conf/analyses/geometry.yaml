# @package analyses.geometry
_target_: toposom.analyses.geometry.geometry
enabled: true
# By default the run's first set.
stimuli: null
