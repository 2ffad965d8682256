# Geographically weighted regression, with an adaptive bisquare kernel.
_target_: stargeo.methods.gwr.Gwr
bandwidth: auto  # the number of nearest rows in each local fit; auto minimises AICc
widest: 8000  # the largest bandwidth that auto tries
shrinkage: auto  # rows' worth of pull towards the overall slopes; auto is 0 unless validation objects

_dataset_: sim_mobility
_allowed_:
  bandwidth: int [2, 1e9] or one of auto
  widest: int [2, 1e9]
  shrinkage: float [0, inf) or one of auto
