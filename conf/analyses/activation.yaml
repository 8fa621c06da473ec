# @package analyses.activation
_target_: toposom.analyses.activation.activation
enabled: true
# Any image file.
image: null
