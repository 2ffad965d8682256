# SVANN: a separate network in each of a fixed set of zones.
_target_: stargeo.methods.svann.Svann
partition: quadrant  # four equal parts of the area, or k-means clusters of the training locations
clusters: 64  # zones, for partition=kmeans
start: base  # each zone's first weights: the fitted base network's, or new ones

_allowed_:
  partition: one of quadrant kmeans
  clusters: int [1, 4096]
  start: one of base scratch
