# Any other argument of Lightning's Trainer is one override away: +trainer.deterministic=true
accelerator: auto
devices: 1
num_nodes: 1
# An epoch's end is saved for resuming once this long has passed since the last save.
checkpoint_seconds: 5
