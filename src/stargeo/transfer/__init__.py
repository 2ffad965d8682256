"""Carrying a model from the region where it was trained (A) to another (B)."""
