# Train in region A (`dataset`), adapt with a few labels of region B, test on the rest of B.
# For base, star_m and maml. See docs/transfer.md.
_target_: stargeo.transfer.steps.transfer
to: null  # B's keys where they differ from `dataset`: {path:b.csv}; {dataset:raster,...} for another loader
half: null  # or B is this half of `dataset`, and A the other
run: null  # a finished run to adapt instead of training; `dataset` is then B
trust: null  # that run's model or method, if it is from outside stargeo
share: 0.01  # of B's labels, to adapt with; 0 uses none
val: 0.2  # the part of that share which decides when to stop
rounds: 3  # of adaptation, each at a fifth of the last one's learning rate
seed: 0  # of the draw from B's labels

_allowed_:
  to: dict or null
  half: one of east west north south or null
  run: path or null
  trust: str or list or null
  share: float [0, 1)
  val: float [0, 1)
  rounds: int [1, 10]
  seed: int [0, 1e9]
