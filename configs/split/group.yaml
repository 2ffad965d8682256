# Whole fields or sites are held out.
_target_: stargeo.data.splits.draws.group
column: ???  # the column of IDs; for a label raster, the path of a raster of IDs
val: 0.2  # share of the labelled rows that validates
test: 0.2  # share that tests; the rest trains
keep: 1.0  # share of the training and validation rows that is used, to mimic a sparse survey
seed: 0  # of the draw; apart from the run's seed, so that a sweep is tested on the same rows

_allowed_:
  val: float (0, 1)
  test: float [0, 1)
  column: str
  keep: float (0, 1]
  seed: int [0, 1e9]
