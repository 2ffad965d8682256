# A baseline: the plain learner, then kriging of its residuals.
_target_: stargeo.methods.residual_kriging.ResidualKriging
neighbours: 20  # earlier rows that each row is conditioned on in the likelihood
kriging_neighbours: auto  # nearest sites behind each prediction; auto validates 40, 80 and 160
covariance: auto  # auto chooses by BIC, as it does for the next two keys
terms: auto  # how many covariances of different range are summed; auto tries up to 3
anisotropy: auto  # whether a range depends on direction
trend: auto  # in the coordinates; auto is linear if there are no features and the rows show it

_dataset_: sim_gp
_allowed_:
  neighbours: int [0, 200]
  kriging_neighbours: int [1, 500] or one of auto
  covariance: one of auto exponential matern32 matern52
  terms: int [1, 3] or one of auto
  anisotropy: bool or one of auto
  trend: one of auto constant linear
