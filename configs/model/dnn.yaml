_target_: stargeo.models.networks.dnn
depth: 4  # dense ReLU layers
width: 32  # units in each layer
snapshot: null  # the one step of a series to use, counted from 1; null uses all

_allowed_:
  depth: int [1, 64]
  width: int [1, 4096]
  snapshot: int [1, inf) or null
