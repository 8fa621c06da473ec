# Set it up through the top-level `wandb` keys.
wandb:
  _target_: toposom.experiment.tracking.loggers.GuardedWandbLogger
  save_dir: ${hydra:runtime.output_dir}
  mode: ${wandb.mode}
  project: ${wandb.project}
  entity: ${wandb.entity}
  name: ${wandb.name}
  group: ${wandb.group}
  tags: ${wandb.tags}
  timeout: ${wandb.timeout}
