# The root config. Each line of `defaults` names a folder here and the file chosen from it.
defaults:
  - _self_
  - dataset: sim_crops
  - split: auto
  - model: dnn
  - method: star_h
  - training: default
  - transfer: null
  - runner: default
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0  # of the initial weights and the order of batches; the split and the simulators have their own
device: auto  # auto takes a GPU, if there is one, for your own model or a width over 128
overwrite: false  # whether to replace a finished run in the same folder

_allowed_:
  seed: int [0, 1e9]
  device: one of auto cpu cuda
  overwrite: bool
