# @package _global_
# The STAR paper's sizes, schedule, search and split for land cover, on any data set.
defaults:
  - override /method: star_m
  - override /split: random

method:
  search: paper
model:
  depth: 7
  width: 10
training:
  epochs: 600
  learning_rate: 0.01
  weight_decay: 0.0
  patience: 0
split:
  val: 0.2
  test: 0.6
