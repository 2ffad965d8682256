# Spatial k-fold cross-validation: each fold of blocks tests in turn, and the folds are pooled.
_target_: stargeo.data.splits.folds.kfold
folds: 5  # how many
fold: all  # the one to run, counted from 1; all makes the run a sweep of every fold
column: null  # of groups, such as fields or years, to deal into the folds in place of blocks
size: null  # side of a block, in metres for longitude and latitude; null suits the correlation range
buffer: null  # rows this near to a test row are not used; null is that range, if rows can be spared
val: 0.2  # share of the remaining rows that validates, in whole blocks
keep: 1.0  # share of the training and validation rows that is used, to mimic a sparse survey
seed: 0  # of the draw; apart from the run's seed, so that a sweep is tested on the same rows

_allowed_:
  folds: int [2, 100]
  fold: int [1, 100] or one of all
  column: str or null
  size: float (0, inf) or null
  buffer: float [0, inf) or null
  val: float (0, 1)
  keep: float (0, 1]
  seed: int [0, 1e9]
