# Gradient-boosted trees (LightGBM). Validation picks the number of rounds.
_target_: stargeo.learners.trees.Trees
leaves: 31  # the most in each tree
learning_rate: 0.1  # shrinkage of each tree

_allowed_:
  leaves: int [2, 4096]
  learning_rate: float (0, 1]
