# Your own table: CSV, Parquet, xlsx, GeoPackage, Shapefile or GeoJSON. See docs/tables.md.
_target_: stargeo.data.table.loader.load
path: ???  # the file
target: ???  # the column to predict
task: null  # regression or classification; null works it out where there is no doubt
coords: null  # the columns [x,y]; null takes the geometry, or a pair such as x and y
crs: null  # such as EPSG:4326; null takes the geometry's, else coordinates are planar
features: null  # columns, * as wildcard; null takes every column without another role
exclude: []  # columns that are never features
categorical: []  # columns of numbers that are codes, not amounts
time: null  # the column of periods or dates
steps: 1  # the features are this many time steps, time-major
nodata: null  # a value, or a list of values, that marks an empty cell
genuine: null  # values or columns that are real, though they look like gaps or copies of the target
decimal: null  # point or comma, for a table in which 1,234 could be either
layer: null  # the sheet or layer, where the file has several
encoding: utf-8  # of a CSV file

_method_: auto
_allowed_:
  path: path
  target: str or int
  task: one of regression classification or null
  coords: list or null
  crs: str or int or null
  features: list or str or null
  exclude: list or str
  categorical: list or str
  time: str or null
  steps: int [1, 10000]
  nodata: any
  genuine: any
  decimal: one of point comma or null
  layer: str or int or null
  encoding: str
