# @package analyses.training
_target_: toposom.analyses.training.training
enabled: true
