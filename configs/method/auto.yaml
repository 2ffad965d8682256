# A stack of our methods and learners, weighted by their out-of-fold predictions. See docs/auto.md.
_target_: stargeo.methods.auto.Auto
budget: auto  # seconds on one core that the members may take, as estimated from the sizes; auto grows with the rows
members: auto  # a list of those to fit beside the baselines, whatever they cost; auto chooses
range: auto  # [lowest,highest] that the target can be, with null for no limit; auto goes by the labels

_allowed_:
  budget: float [0, inf) or one of auto
  members: list or one of auto
  range: list or one of auto
