_target_: stargeo.models.networks.lstm
depth: 2  # dense ReLU layers
width: 32  # units in each layer

_allowed_:
  depth: int [1, 64]
  width: int [1, 4096]
