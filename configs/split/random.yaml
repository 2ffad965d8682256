# Rows drawn one by one. This tests interpolation between labelled neighbours.
_target_: stargeo.data.splits.draws.random
val: 0.2  # share of the labelled rows that validates
test: 0.2  # share that tests; the rest trains
keep: 1.0  # share of the training and validation rows that is used, to mimic a sparse survey
seed: 0  # of the draw; apart from the run's seed, so that a sweep is tested on the same rows

_allowed_:
  val: float (0, 1)
  test: float [0, 1)
  keep: float (0, 1]
  seed: int [0, 1e9]
