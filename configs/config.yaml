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
fill_gaps: false  # true also trains on and predicts rows and pixels that lack what the others have
extrapolate: false  # features to use although they lie far from training's, or true for all
quantiles: null  # levels such as [0.05,0.5], for the columns or bands q_0.05 and q_0.5
exceed: null  # a value of the target; p_exceed is the probability of more than that
probability_bands: true  # whether a map of classes gets a raster of each class's probability
overwrite: false  # whether to replace a finished run in the same folder

_allowed_:
  seed: int [0, 1e9]
  device: one of auto cpu cuda
  fill_gaps: bool
  extrapolate: bool or str or list
  quantiles: list or float (0, 1) or null
  exceed: float (-inf, inf) or null
  probability_bands: bool
  overwrite: bool
