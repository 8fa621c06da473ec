# @package analyses.searchlight
_target_: toposom.benchmarks.rsa.searchlight
enabled: true
radius: 3
