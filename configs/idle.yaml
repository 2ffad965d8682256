# When keys have no effect, and so are refused. Each entry is `conditions: keys`, where a section's
# name stands for its choice and all of its keys. A condition is KEY=A,B or KEY!=A,B, with * as
# wildcard, or one of the facts in src/stargeo/experiment/idle_facts.py, which need the data. A loader refuses for
# itself what only its files can show, such as dataset.target with a label raster.

# Methods
method=boosting,ridge,gwr,covid_gan: model training
method=nn_gls,residual_kriging,star_gp and no features: >-
  model training method.rounds method.restart_rate method.restart_decay method.refits
  method.search method.alpha method.effect_size method.beta method.shrink_beta method.max_depth
  method.min_samples method.polygons method.grid method.min_cells
method=auto and no features: model training
method=auto and a classification task: method.range
method.members!=auto: method.budget
method=star_gp and a classification task: >-
  method.rounds method.restart_rate method.restart_decay method.refits method.neighbours
  method.kriging_neighbours method.covariance method.terms method.anisotropy method.trend
method.neighbours=0: >-
  method.rounds method.restart_rate method.restart_decay method.refits
  method.kriging_neighbours method.covariance method.terms method.anisotropy
method.restart_rate=null: method.restart_decay
method.search=gradient: method.grid method.min_cells
method.polygons!=null: method.grid
method.max_depth=0: >-
  method.search method.alpha method.effect_size method.beta method.shrink_beta
  method.min_samples method.grid method.min_cells
method.max_depth=1: method.shrink_beta
method.beta=1.0: method.shrink_beta
method.partition=quadrant: method.clusters
method.bandwidth!=auto: method.widest

# Models that are not networks. Under star_m, the moderator is one all the same.
model=linear,forest,trees: method.beta method.shrink_beta method.restart_decay
model=linear,trees and method.restart_rate!=null: method.restart_rate
model=forest: method.restart_rate
model=linear,forest,trees and method!=star_m: >-
  training.batch_size training.learning_rate training.weight_decay training.engine
model=linear,forest and method!=star_m: training.patience
model=linear and method!=star_m: training.epochs
model=forest and method!=star_m,nn_gls,star_gp: training.epochs

# Your own model. Under star_m, model.width also sizes the moderator.
a model that takes no depth: model.depth
method!=star_m and a model that takes no width: model.width
a model that takes no snapshot: model.snapshot

# Outputs
method=base,boosting,covid_gan,deep_kriging,gwr,maml,ridge,star_h,star_m,svann: quantiles exceed
a classification task: quantiles exceed
data that gives no map of classes: probability_bands

# Splits
split.validate_on=previous and three periods or more: split.val
split.validate_on=previous and split.keep=1.0 and three periods or more: split.seed
split=column and a column that has validation rows: split.val
split=column and split.keep=1.0 and a column that has validation rows: split.seed

# Data
a frame given as data=: dataset
dataset=table and dataset.path=*.parquet,*.pq,*.geoparquet: dataset.encoding dataset.layer
dataset=table and dataset.path=*.csv,*.tsv,*.tab,*.txt,*.dat,*.gz,*.bz2: dataset.layer
dataset=table and dataset.path=*.xlsx,*.xlsm,*.gpkg,*.shp,*.geojson,*.json,*.fgb,*.kml,*.zip: >-
  dataset.encoding
dataset=raster and dataset.labels=*.parquet,*.pq,*.geoparquet: dataset.layer
dataset=sentinel2_cdl and dataset.bbox=null: dataset.crs
dataset=sentinel2_cdl and dataset.label_codes=own: dataset.classes
dataset=sentinel2_cdl and dataset.label_codes=auto and dataset.labels=*.npy: dataset.classes
dataset=sentinel2_cdl and dataset.path=*.npy,*.tif,*.tiff,*.vrt: >-
  dataset.months dataset.masked dataset.max_gap
dataset=boston_mobility and a ready grid: >-
  dataset.patterns dataset.places dataset.census dataset.covid dataset.covid_counts
  dataset.centre dataset.shape dataset.cell_size dataset.first_week dataset.weeks
dataset=boston_mobility and a grid built from its sources: >-
  dataset.columns dataset.coords dataset.crs
dataset=sim_gp and dataset.variance=0.0: dataset.covariance dataset.range
dataset=sim_gp and dataset.features=0: dataset.feature_range
dataset=sim_regions and dataset.correlated=0.0: dataset.reach

# Transfer
transfer.run=null: transfer.trust
transfer.run!=null: split.val split.test split.keep split.seed split.size split.validate_on
transfer.share=0.0: transfer.val transfer.rounds transfer.seed
transfer.val=0.0: transfer.rounds

# star-fetch
bbox=null: crs
