"""Array code for STAR's regions: cells, the searches for a split, its test, and the tree."""
