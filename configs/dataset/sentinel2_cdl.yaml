# Sentinel-2 L2A as half-month composites, labelled by the Cropland Data Layer (docs/sentinel2.md).
_target_: stargeo.data.sentinel2.loader.load_sentinel2_cdl
path: data/sentinel2  # a folder of products, or ready stacks in time order, or one .npy array
labels: data/cdl  # a CDL GeoTIFF, a folder of them, or a .npy array
year: null  # needed when the folder holds several years
label_year: null  # the year of the labels, if it is not that of the imagery
tile: null  # use only this tile, such as 11SKA
bbox: null  # [west,south,east,north] of the region; null is all that the products cover
crs: null  # of bbox; null is longitude and latitude
months: [5, 10]  # the first and last month; each gives two steps
max_gap: 1  # the most half-months in a row that may lack imagery, and be filled from the others
bands: [B02, B03, B04, B05, B06, B07, B08, B8A, B11, B12]  # the features of a step
resolution: null  # metres; null is that of the coarsest file needed, 20 for the default bands
masked: [0, 1, 3, 8, 9, 10, 11]  # SCL classes left out: nodata, defects, shadow, cloud, cirrus, snow
offset: null  # added to the values of products without MTD_MSIL2A.xml; null works it out
steps: null  # the number of dates in ready stacks or an array; 1 for layers of one date
nodata: null  # a value of ready stacks or an array that means no data
label_nodata: null  # a label that means unlabelled, or several
genuine: null  # values or bands that are real, though they look like gaps or copies of the labels
cache: data/composites  # where composites are kept between runs; null keeps none
label_codes: auto  # cdl: grouped by `classes`; own: a class per value; auto: own for .npy only
# The CDL codes of each class. The paper gives no mapping, so this one is ours. null drops a class.
classes:
  Corn: [1]
  Cotton: [2]
  Sorghum: [4]
  Wheat: [22, 23, 24]
  Alfalfa: [36]
  Grapes: [69]
  Citrus: [72, 212]
  Almond: [75]
  Walnut: [76]
  Pistachio: [204]
  Tomato: [54]
  Garlic: [208]
  Forest: [141, 142, 143]
  Grass: [176]
  Barren: [131]
  Water: [111]
  Urban: [121, 122, 123, 124]

_method_: auto
_allowed_:
  path: path or list
  labels: path
  year: int [2015, 2100] or null
  label_year: int [1997, 2100] or null
  tile: str or null
  bbox: list or null
  crs: str or null
  months: list
  max_gap: int [0, 23]
  bands: list
  resolution: float [1, 10000] or null
  masked: list
  offset: float [-10000, 10000] or null
  steps: int [1, 1000] or null
  nodata: float (-inf, inf) or null
  label_nodata: float (-inf, inf) or list or null
  genuine: any
  cache: path or null
  label_codes: one of auto cdl own
  classes: dict
