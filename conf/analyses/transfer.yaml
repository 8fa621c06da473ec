# @package analyses.transfer
_target_: toposom.analyses.transfer.transfer
enabled: true
localizers: [floc_full, floc, cohen, color_localizer, twins78]
