# @package analyses.synthesis
_target_: toposom.analyses.synthesis.synthesis
# Slow on a CPU.
enabled: false
# A number, or all.
units: 25
steps: 128
batch_size: 25
