# A simulated table: a known mean function, plus a Gaussian process, plus noise.
_target_: stargeo.data.simulated.gp.load
size: 10000  # rows, at sites uniform on a square
mean: friedman  # the function of the features; friedman reads 5 of them and sine reads 1
features: 5  # each uniform from 0 to 1
feature_range: 0.0  # above 0, each feature is a smooth field with this range, not drawn row by row
side: 10.0  # of the square
covariance: exponential  # of the spatial effect
variance: 1.0  # of the spatial effect
range: 0.4717  # of the spatial effect; the default makes its covariance exp(-2.12 d)
nugget: 0.01  # variance of the noise
seed: 0  # of the sites, features, effect and noise

_allowed_:
  size: int [10, 1e7]
  mean: one of friedman sine linear zero
  features: int [0, 1000]
  feature_range: float [0, 1e12]
  side: float [1e-9, 1e12]
  covariance: one of exponential matern32 matern52
  variance: float [0, 1e24]
  range: float [1e-12, 1e12]
  nugget: float [0, 1e24]
  seed: int [0, 1e9]
