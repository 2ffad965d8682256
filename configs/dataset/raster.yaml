# Your own imagery, with labels as a raster, points or polygons.
_target_: stargeo.data.raster.loader.load
features: ???  # one raster, or a list of them that holds dates in time order, or layers
labels: ???  # a raster, or a file of points or polygons
task: null  # null works it out from the labels, where there is no doubt
target: null  # the column that holds the label of points or polygons
layer: null  # their layer, or a label raster's band, where the file has several
steps: null  # dates that the bands make up, time-major; 1 for layers; null goes by the files' names
nodata: null  # a feature value that means no data, besides the files' own
label_nodata: null  # a label that means unlabelled, or several, besides the file's own
genuine: null  # values or bands that are real, though they look like gaps or copies of the labels
class_names: null  # such as {1:Corn,5:Soybeans}; other codes are named by their number

_method_: auto
_allowed_:
  features: path or list
  labels: path
  task: one of classification regression or null
  target: str or null
  layer: str or int or null
  steps: int [1, inf) or null
  nodata: float (-inf, inf) or null
  label_nodata: float (-inf, inf) or list or null
  genuine: any
  class_names: dict or null
