# A baseline: the network, with spatial basis functions as added features.
_target_: stargeo.methods.deep_kriging.DeepKriging
resolutions: 4  # of the basis functions: 16, 64, 256, 1,024 knots and so on

_dataset_: sim_gp
_allowed_:
  resolutions: int [1, 6]
