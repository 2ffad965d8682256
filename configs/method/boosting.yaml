# Gradient-boosted trees (LightGBM) on the features and, where they help, the coordinates. It ignores `model`.
_target_: stargeo.methods.boosting.Boosting
rounds: 2000  # the most; validation stops earlier
learning_rate: null  # shrinkage of each tree; null is 0.03, or 0.1 with few polygons or 50,000 rows x classes
leaves: 63  # of each tree
coordinates: auto  # as features; auto keeps them as far from the labels as they validate better
refit: true  # train again with the validation rows, which the GP methods also use

_allowed_:
  rounds: int [1, 1e6]
  learning_rate: float (0, 1] or null
  leaves: int [2, 4096]
  coordinates: bool or one of auto
  refit: bool
