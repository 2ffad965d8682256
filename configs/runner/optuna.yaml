# @package _global_
# A search for the settings with the best validation score. Extra: optuna.
defaults:
  - default
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    n_trials: 20  # settings to try
    n_jobs: 1  # trials drawn at once, which a parallel launcher runs side by side
    sampler:
      seed: 0  # of the search
