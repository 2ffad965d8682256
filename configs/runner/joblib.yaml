# @package _global_
# A sweep's jobs side by side on this machine, which share out its cores and GPUs. Extra: joblib.
defaults:
  - default
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1  # jobs at once; -1 is one for each GPU, or without GPUs one for each core
