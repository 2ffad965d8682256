# A random forest (scikit-learn).
_target_: stargeo.learners.forest.Forest
trees: 100  # that are averaged
leaf_size: null  # fewest training rows in a leaf; null is 3 for values and 1 for classes

_allowed_:
  trees: int [10, 10000]
  leaf_size: int [1, inf) or null
