# @package _global_
# A sweep as one Slurm job array, through submitit. Extra: slurm.
defaults:
  - default
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    partition: null  # null is the cluster's default
    account: null  # to charge
    timeout_min: 120  # for each job
    cpus_per_task: 4  # and so the threads of each job
    mem_gb: 16  # for each job
    gpus_per_node: null  # 1 gives each job a GPU
    array_parallelism: 64  # jobs at once
    max_num_timeout: 3  # times that a job which runs out of time goes on from its last stage
