# Your own imagery, with labels as a raster, points or polygons.
_target_: stargeo.data.raster.load
features: ???  # one raster, or a list of them in time order
labels: ???  # a raster, or a file of points or polygons
task: classification
target: null  # the column that holds the label of points or polygons
layer: null  # their layer, where the file has several
steps: null  # dates that the bands make up, time-major; null is one date per file
nodata: null  # a feature value that means no data, besides the files' own
label_nodata: null  # a label that means unlabelled, besides the file's own
class_names: null  # such as {1:Corn,5:Soybeans}; other codes are named by their number

_allowed_:
  features: path or list
  labels: path
  task: one of classification regression
  target: str or null
  layer: str or int or null
  steps: int [1, inf) or null
  nodata: float (-inf, inf) or null
  label_nodata: float (-inf, inf) or null
  class_names: dict or null
