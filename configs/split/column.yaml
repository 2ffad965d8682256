# The data says which rows train, validate and test.
_target_: stargeo.data.splits.draws.column
column: split  # holds train, val or test; for a label raster, the path of a raster of 1, 2 or 3
val: 0.2  # share of the training rows that validates, if the column has no val rows
keep: 1.0  # share of the training and validation rows that is used, to mimic a sparse survey
seed: 0  # of the draw; apart from the run's seed, so that a sweep is tested on the same rows

_allowed_:
  val: float (0, 1)
  column: str
  keep: float (0, 1]
  seed: int [0, 1e9]
