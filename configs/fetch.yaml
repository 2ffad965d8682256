# star-fetch: download Sentinel-2 L2A scenes and CDL labels (docs/sentinel2.md).
year: ???  # required
tile: null  # such as 11SKA; give this, bbox or both
bbox: null  # [west,south,east,north]
crs: null  # of bbox; null is longitude and latitude
folder: data  # scenes go to its sentinel2/, labels to its cdl/
months: [5, 10]  # the first and last month
bands: [B02, B03, B04, B05, B06, B07, B08, B8A, B11, B12]  # SCL always comes too
max_cloud: 80  # skip scenes with a higher percentage of cloud
per_period: 3  # the most scenes per tile and half-month, clearest first; null takes all
clip: true  # with bbox, take only that part of each band, where the server allows it
labels: clip  # clip: from the CDL service; national: the whole country's file; none
dry_run: false  # list the scenes and download nothing
workers: 4  # files downloaded at a time
retries: 5  # further tries after a failure that brought no new bytes
retry_wait: 2.0  # seconds before the first retry; each later wait is twice as long
timeout: 120.0  # seconds of silence that count as a failure
stac_url: https://earth-search.aws.element84.com/v1  # a STAC API
collection: sentinel-2-l2a  # its L2A collection
token_url: null  # gives the token that the catalogue's files need, as at Planetary Computer
cdl_clip_url: https://nassgeodata.gmu.edu/axis2/services/CDLService/GetCDLFile  # for labels=clip
cdl_national_url: https://www.nass.usda.gov/Research_and_Science/Cropland/Release/datasets  # holds YEAR_30m_cdls.zip
_allowed_:
  year: int [2015, 2100]
  tile: str or null
  bbox: list or null
  crs: str or null
  folder: path
  months: list
  bands: list
  max_cloud: float [0, 100]
  per_period: int [1, inf) or null
  clip: bool
  labels: one of clip national none
  dry_run: bool
  workers: int [1, 32]
  retries: int [0, 20]
  retry_wait: float [0, 600]
  timeout: float (0, inf)
  stac_url: str
  collection: str
  token_url: str or null
  cdl_clip_url: str
  cdl_national_url: str
