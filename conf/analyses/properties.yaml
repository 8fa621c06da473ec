# @package analyses.properties
_target_: toposom.analyses.properties.properties
enabled: true
