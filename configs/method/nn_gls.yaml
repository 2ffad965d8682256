# NN-GLS: a learner for the mean, trained by generalised least squares under an NNGP, then kriging.
_target_: stargeo.methods.nn_gls.NnGls
rounds: 1  # times that the learner, then the covariance, is updated
restart_rate: 0.06  # each round also trains a new network at this rate and keeps the better; null does not
restart_decay: 0.003  # the weight decay of that network
refits: 4  # networks trained at the end on training plus validation rows, and averaged; 0 skips this; few rows get one for each of 8 folds or more
neighbours: 20  # earlier rows that each row is conditioned on; 0 is a plain fit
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
  rounds: int [1, 100]
  restart_rate: float (0, inf) or null
  restart_decay: float [0, 10]
  refits: int [0, 64]
