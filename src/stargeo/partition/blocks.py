"""Compact blocks of places, each with about as many rows."""

import numpy as np


def at_group_centres(points: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Move each row to the mean of its group, so that no block can divide a group."""
    if groups is None:
        return points
    counts = np.bincount(groups)[groups]
    return np.column_stack([np.bincount(groups, axis)[groups] / counts for axis in points.T])


def halvings(points: np.ndarray, depth: int) -> np.ndarray:
    """Halve the places `depth` times, and return each one's block. Rows at one site stay together.

    Blocks are nested: `blocks >> 1` are those of one halving fewer.
    """
    blocks = np.zeros(len(points), np.int64)
    # Whole numbers make ties fall alike in any unit.
    x, y = (axis - axis.min() for axis in points.T)
    lattice = np.round(np.stack([x, y]) / (max(x.max(), y.max()) or 1) * 2.0**20 + 0.123)
    groups = [np.arange(len(points))]
    for level in reversed(range(depth)):
        halves = []
        for rows in groups:
            places = lattice.take(rows, axis=1)
            along = places[np.ptp(places, axis=1).argmax()]
            middle = np.partition(along, len(along) // 2)[len(along) // 2]
            upper = along >= middle if middle > along.min() else along > middle
            blocks[rows[upper]] += 1 << level
            halves += [half for half in (rows[upper], rows[~upper]) if len(half) > 1]
        groups = halves
    return blocks
