"""Which rows train, validate and test, and the groups that a split keeps whole."""
