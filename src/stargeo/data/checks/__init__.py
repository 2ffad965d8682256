"""Checks on data that is legal, but would give a wrong result."""
