# @package _global_
# Table I, region B: the same size, south of A and apart from it, with the Coast Ranges in its
# west. This box is ours too. Add transfer=region transfer.run=FOLDER to adapt a run of region A.
defaults:
  - table1

dataset:
  tile: 11SKV
  bbox: [205000, 3905000, 286920, 3986920]
