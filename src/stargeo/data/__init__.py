"""Data sets: their loaders, checks, splits and preprocessing."""
