# Simulated points with planted regions, which differ in their mapping and not in their features.
_target_: stargeo.data.simulated.regions.load
n: 20000  # points
shape: wavy  # of the regions
task: regression
noise: 0.3  # standard deviation: of the target, or for classification of the features
correlated: 0.0  # standard deviation of a smooth random field in the target, or in the classes' odds
reach: 0.1  # of that field, on a map of side 1
seed: 0  # of the simulation

_allowed_:
  n: int [20, 2e7]
  shape: one of none wavy quarters discs stripes nested
  task: one of regression classification
  noise: float [0, inf)
  correlated: float [0, inf)
  reach: float (0, inf)
  seed: int [0, 1e9]
