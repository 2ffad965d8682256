"""The steps of one run, from loading the data to its held-out predictions."""
