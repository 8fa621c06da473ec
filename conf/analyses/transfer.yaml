# @package analyses.transfer
_target_: toposom.benchmarks.transfer.transfer
enabled: true
localizers: [floc_full, floc, cohen, color_localizer, twins78]
