# Whole polygons, repeated sites and duplicate rows are held out where the data has them, else rows.
_target_: stargeo.data.splits.draws.auto
val: 0.2  # share that validates: of each class's groups, or for values of the rows
test: 0.2  # share that tests; the rest trains
keep: 1.0  # share of the training and validation rows that is used, to mimic a sparse survey
seed: 0  # of the draw; apart from the run's seed, so that a sweep is tested on the same rows

_allowed_:
  val: float (0, 1)
  test: float [0, 1)
  keep: float (0, 1]
  seed: int [0, 1e9]
