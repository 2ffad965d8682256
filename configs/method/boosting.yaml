# Gradient-boosted trees (LightGBM) with the coordinates as features. It ignores `model`.
_target_: stargeo.methods.boosting.Boosting
rounds: 2000  # the most; validation stops earlier
learning_rate: 0.05  # shrinkage of each tree
leaves: 63  # of each tree
refit: true  # train again with the validation rows, which the GP methods also use

_allowed_:
  rounds: int [1, 1e6]
  learning_rate: float (0, 1]
  leaves: int [2, 100000]
  refit: bool
