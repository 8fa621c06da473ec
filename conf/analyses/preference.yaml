# @package analyses.preference
_target_: toposom.analyses.preference.preference
enabled: true
during_fit: true
