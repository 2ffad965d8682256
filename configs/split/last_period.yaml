# The last period tests.
_target_: stargeo.data.splits.draws.last_period
validate_on: previous  # the period before the last, or a random share of the earlier rows
val: 0.2  # that share, which also serves when there are only two periods
keep: 1.0  # share of the training and validation rows that is used, to mimic a sparse survey
seed: 0  # of the draw; apart from the run's seed, so that a sweep is tested on the same rows

_allowed_:
  val: float (0, 1)
  validate_on: one of previous random
  keep: float (0, 1]
  seed: int [0, 1e9]
