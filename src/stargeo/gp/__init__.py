"""Nearest-neighbour Gaussian processes, as array code that knows nothing of networks or files."""
