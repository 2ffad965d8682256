# Weekly visits to points of interest on a grid. The data is licensed: see docs/mobility.md.
_target_: stargeo.data.mobility.loader.load
root: data/mobility  # holds grid.csv, or the files to build the grid from

# A ready grid table.
path: null  # null looks for grid.* in root
columns: null  # its names where they differ from ours, as in {visits:n_visits}
coords: null  # its [x,y] columns; null takes lon and lat, x and y, or col and row
crs: null  # of those columns; null is EPSG:4326 for lon and lat, else a plane
nodata: null  # a value, or a list of values, that marks an empty cell
genuine: null  # values or columns that are real, though they look like gaps or copies of the target

# Or its sources: files or folders in root, with * as wildcard.
patterns: "*patterns*"  # SafeGraph's or Advan's weekly patterns
places: "*places*"  # each placekey's location, unless the patterns have it
census: "*census*"  # population and income by block group
covid: "*covid*"  # cases and deaths by date and, if it has fips, by county
covid_counts: cumulative  # whether those are running totals or new counts
centre: [-71.15, 42.36]  # longitude and latitude of the grid; ours, as the paper gives none
shape: [37, 48]  # rows and columns
cell_size: 1000.0  # metres
first_week: null  # a Monday such as 2020-03-02; null takes the earliest
weeks: 12  # how many follow from it

_allowed_:
  root: path
  path: path or null
  columns: dict or null
  coords: list or null
  crs: str or null
  nodata: any
  genuine: any
  patterns: path
  places: path
  census: path
  covid: path
  covid_counts: one of cumulative new
  centre: list
  shape: list
  cell_size: float [10, 1e5]
  first_week: str or null
  weeks: int [1, 520]
