# @package analyses.searchlight
_target_: toposom.analyses.searchlight.searchlight
enabled: true
radius: 3
