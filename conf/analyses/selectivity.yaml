# @package analyses.selectivity
_target_: toposom.benchmarks.selectivity.selectivity
enabled: true
during_fit: true
