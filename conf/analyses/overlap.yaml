# @package analyses.overlap
_target_: toposom.benchmarks.overlap.overlap
enabled: true
during_fit: true
zones: animacy_size
localizers: [floc_full, floc, cohen, color_localizer, twins78]
