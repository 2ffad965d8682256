# star-compare DIR... [key=value ...]
# One table and one report across runs or sweeps, with a paired interval for each difference.

output: null  # the folder for the table and report; null is a new one under outputs/
score: null  # the one to rank by and to test; null is f1_weighted or rmse
over: [seed]  # settings that are averaged over, such as [seed,dataset.seed] for simulations
blocks: 32  # spatial blocks in the bootstrap; fewer are larger, for far-reaching correlation
overwrite: false  # whether to replace a table in the output folder

_allowed_:
  output: path or null
  score: one of f1_weighted f1_macro accuracy log_loss brier auc rmse mae r2 crps or null
  over: list or str
  blocks: int [5, 256]
  overwrite: bool
