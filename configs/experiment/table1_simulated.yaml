# @package _global_
# A rehearsal of Table I on a small simulated scene, with a short schedule. Region B is dataset.seed=1.
defaults:
  - table1_protocol
  - override /dataset: sim_crops

dataset:
  size: 160
training:
  epochs: 60
