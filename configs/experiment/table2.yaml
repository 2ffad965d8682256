# @package _global_
# Table II: the STAR paper's sizes and schedule. Weeks 1 to 11 train and validate; week 12 tests.
defaults:
  - override /dataset: boston_mobility
  - override /split: last_period

split:
  validate_on: random
model:
  depth: 7
  width: 10
training:
  epochs: 600
  learning_rate: 0.01
  weight_decay: 0.0
  patience: 0
