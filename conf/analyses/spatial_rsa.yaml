# @package analyses.spatial_rsa
_target_: toposom.analyses.spatial_rsa.spatial_rsa
enabled: true
