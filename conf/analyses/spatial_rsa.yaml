# @package analyses.spatial_rsa
_target_: toposom.benchmarks.rsa.spatial_rsa
enabled: true
# By set, two ROIs of the same subjects. The second's center bias is taken from the first's.
pairs:
  floc: [VTC_lateral, VTC_medial]
