# @package _global_
# How the error of NN-GLS's mean function falls with the neighbour count. 0 is a plain network.
defaults:
  - override /dataset: sim_gp
  - override /method: nn_gls

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      method.neighbours: 0,1,2,3,5,10,15,20,30
      seed: 0,1,2
  callbacks:
    plot:
      _target_: stargeo.sweeps.neighbour_plot.PlotNeighbourSweep
