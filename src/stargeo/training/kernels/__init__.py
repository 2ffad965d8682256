"""Fused CPU kernels, compiled once for all network shapes.

Samples go through a network in tiles. A tile holds `LANES` samples, and each of its features is
one `Lanes` value, so the code reads as the arithmetic of one sample while the CPU does a tile's.
A tile of a series is one slab of features per step. Nothing here checks a bound: `training.checks`
does that beforehand.
"""
