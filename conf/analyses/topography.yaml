# @package analyses.topography
_target_: toposom.benchmarks.topography.topography
enabled: true
threshold: 0.8
min_area: 3
