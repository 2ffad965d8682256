"""Loaders, simulators, splits and preprocessing. `samples` needs nothing but numpy."""
