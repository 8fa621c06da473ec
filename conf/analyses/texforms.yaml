# @package analyses.texforms
_target_: toposom.analyses.texforms.texforms
enabled: true
