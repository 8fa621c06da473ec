# @package analyses.selectivity
_target_: toposom.analyses.selectivity.selectivity
enabled: true
during_fit: true
