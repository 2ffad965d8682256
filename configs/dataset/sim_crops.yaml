# A simulated scene: 17 classes, 12 dates x 10 bands, clouds and planted regions.
_target_: stargeo.data.simulated.crops.load
size: 192  # pixels a side; the STAR paper's regions have 4096
regions: 4  # planted regions
field_size: 4  # pixels a side of a field
clouds: 0.1  # share of observations lost to cloud
seed: 0  # of the landscape

_allowed_:
  size: int [16, inf)
  regions: int [1, 32]
  field_size: int [1, 1000]
  clouds: float [0, 1)
  seed: int [0, 10000]
