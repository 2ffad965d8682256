# STAR's hierarchy: learn the regions, and give each its own branch of the learner.
_target_: stargeo.methods.star_h.StarH
search: gradient  # follow the direction of the errors; paper scans their size, as published
alpha: 0.01  # significance level of the split test
effect_size: 1.0  # least gain from a split, in gains from extra training alone
beta: 0.5  # share of the layers that a split copies; gradient also tries copying all
shrink_beta: false  # whether that share is multiplied by beta again at each level
max_depth: null  # most splits above a region; null is 5, or 8 with search=paper
min_samples: 50  # fewest training rows on each side of a split
polygons: null  # a file of polygons to build regions from, in place of grid cells
grid: 8  # search=paper: cells a side at the root, doubled every two levels
min_cells: 3  # search=paper: a smaller island joins the other side

_allowed_:
  search: one of gradient paper
  alpha: float (0, 1)
  effect_size: float [0, inf)
  beta: float (0, 1]
  shrink_beta: bool
  max_depth: int [0, 10] or null
  min_samples: int [2, inf)
  polygons: path or null
  grid: int [2, 512]
  min_cells: int [1, inf)
