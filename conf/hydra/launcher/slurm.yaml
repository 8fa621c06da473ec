# A SLURM job array, one GPU a job. Set hydra.launcher.partition and account for your cluster.
defaults: [submitit_slurm, _self_]
timeout_min: 120
# A job that runs out of time is requeued this often, and goes on from its cache.
max_num_timeout: 3
cpus_per_task: 8
gpus_per_node: 1
mem_gb: 32
