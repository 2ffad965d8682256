"""Making ties fall the same way in any unit.

Pixels and gridded samples lie on a lattice, where many distances are equal and whole rows lie on
the edge of a cell. Left alone, the last bits of the coordinates would settle each such tie, and the
same data would give another map in feet than in metres. So values that should be equal are made
equal, and edges and limits are moved off the lattice.

Saved runs predict through these functions, so a change to any number here changes their maps.
"""

from typing import TypeVar

import numpy as np

Length = TypeVar("Length", float, np.ndarray)

# Steps to a unit. The coarser, the rarer it is that rounding errors carry a value over a step.
FINE, COARSE = 2.0**30, 2.0**20
# A lattice of 129 or 1,025 rows can lie halfway between these steps, so they serve only where
# saved runs or published splits depend on them.
SIX_DECIMALS, NINE_DECIMALS = 1e6, 1e9
HAIR = 1e-3  # of a cell: a shift for cells so large that their position matters


def snapped(values: np.ndarray, steps: float = FINE) -> np.ndarray:
    """Round values of about 1 or less, so that those that differ by rounding become equal."""
    return np.round(values * steps) / steps


def cell_of(positions: np.ndarray, shift: float = 0.123) -> np.ndarray:
    """Round positions, counted in cells, down. The shift keeps a lattice off the cells' edges."""
    return np.floor(positions + shift)


def stretched(limit: Length) -> Length:
    """Lengthen a limit, so that distances that equal it but for rounding all lie within it."""
    return limit * (1 + 1e-7)


def nudged(points: np.ndarray, extent: float) -> np.ndarray:
    """Move planar points off any border that runs along an axis or a diagonal."""
    return points + np.array([1e-9, 3e-9]) * extent
