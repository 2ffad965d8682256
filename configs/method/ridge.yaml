# Ridge regression: one linear model for the whole area.
_target_: stargeo.methods.ridge.Ridge
alpha: auto  # the penalty on standardised slopes; auto chooses it on the validation rows

_dataset_: sim_mobility
_allowed_:
  alpha: float [0, inf) or one of auto
