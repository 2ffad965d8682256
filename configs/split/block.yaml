# Whole squares of the map are held out. This tests mapping away from the labels.
_target_: stargeo.data.splits.draws.block
val: 0.2  # share of the labelled rows that validates
test: 0.2  # share that tests; the rest trains
size: null  # side of a block, in metres for longitude and latitude; null gives up to 24 a side
keep: 1.0  # share of the training and validation rows that is used, to mimic a sparse survey
seed: 0  # of the draw; apart from the run's seed, so that a sweep is tested on the same rows

_allowed_:
  val: float (0, 1)
  test: float [0, 1)
  size: float (0, inf) or null
  keep: float (0, 1]
  seed: int [0, 1e9]
