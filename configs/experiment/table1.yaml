# @package _global_
# Table I, region A: 4096 x 4096 pixels of 20 m around Fresno. The paper does not locate its
# regions, so this box is ours.
defaults:
  - table1_protocol
  - override /dataset: sentinel2_cdl

dataset:
  year: 2018
  tile: 11SKA
  bbox: [220000, 4005000, 301920, 4086920]
  crs: EPSG:32611
  resolution: 20
