# star-predict run=DIR input=PATH output=PATH [key=value ...]
# Applies a saved run to a table or to imagery. The input needs no target.

run: ???  # the folder of a finished run
input: ???  # a table, a raster, a list of rasters in time order, or a folder of Sentinel-2 products
output: ???  # a .csv for a table, a .tif for imagery
quantiles: null  # levels such as [0.05,0.5], for the columns or bands q_0.05 and q_0.5
exceed: null  # a value of the target; p_exceed is the probability of more than that
probability_bands: true  # whether a map of classes gets a raster of each class's probability
crs: null  # the input's CRS, if it names none and is not in the run's
coords: null  # a table's [x,y] columns, if they are not named as in training
nodata: null  # a value that means no data, besides the input's own and the run's
offset: null  # added to the values of Sentinel-2 products that do not state theirs
layer: null  # the sheet or layer to read, if the file has several
encoding: null  # of a text file, if not as in training
fill_gaps: false  # true also predicts rows and pixels that lack what training had, by filling in
extrapolate: false  # features (or coords) to use although they lie far from training's, or true for all
device: auto  # auto takes a GPU, if there is one, for your own model or a width over 128
trust: null  # the _target_ of your own model or method: nothing else outside stargeo is imported
overwrite: false  # whether to replace an existing output

_allowed_:
  run: path
  input: path or list
  output: path
  quantiles: list or float (0, 1) or null
  exceed: float (-inf, inf) or null
  probability_bands: bool
  crs: str or null
  coords: list or null
  nodata: float or null
  offset: float [-10000, 10000] or null
  layer: str or null
  encoding: str or null
  fill_gaps: bool
  extrapolate: bool or str or list
  device: one of auto cpu cuda
  trust: str or list or null
  overwrite: bool
