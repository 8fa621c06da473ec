# @package analyses.atlas
_target_: toposom.analyses.atlas.atlas
enabled: true
