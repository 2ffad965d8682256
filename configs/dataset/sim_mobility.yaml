# Simulated weekly visits in a city with a downtown, suburbs and hotspots.
_target_: stargeo.data.simulated.mobility.load
rows: 37  # of the grid
columns: 48  # of the grid
weeks: 12  # from before a lockdown to the reopening
noise: 0.15  # relative spread of visits, beyond that of counting
seed: 0  # of the city

_allowed_:
  rows: int [4, 1000]
  columns: int [4, 1000]
  weeks: int [2, 104]
  noise: float [0, 2]
  seed: int [0, 1e9]
