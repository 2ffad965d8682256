"""Closing up the empty stretches of a map, so that a grid over it follows the rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MOST_ROWS = 50_000  # that place the gaps
SLICES = 16
# In lengths that the rows fill: an axis longer than the first is closed up to the second.
TOO_LONG, CLOSED_UP = 2.0, 1.25


@dataclass(frozen=True)
class Warp:
    """Shortens the widest gaps between the rows' x values, and between their y values.

    A stray point or a second study area then lies just beside the rest. Lengths among the rows
    stay true, and a map without such gaps is left exactly as it is.
    """

    # For x and for y, two rows: the ends of each gap, and how far back each end is moved.
    knots: list[np.ndarray] | None = None

    @classmethod
    def over(cls, points: np.ndarray) -> Self:
        """Find the gaps among planar points."""
        knots = [_knots(axis) for axis in points.T]
        return cls(knots if any(shifts.any() for _, shifts in knots) else None)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the points on the closed-up map."""
        if self.knots is None:
            return points
        pairs = zip(points.T, self.knots, strict=True)
        return np.column_stack([axis - np.interp(axis, *knots) for axis, knots in pairs])

    def centred_on(self, points: np.ndarray) -> "Warp":
        """Return the warp that also brings the points back around the origin, if it moves them."""
        if self.knots is None:
            return self
        moved = self(points)
        pairs = zip(self.knots, (moved.min(axis=0) + moved.max(axis=0)) / 2, strict=True)
        return Warp([np.stack([ends, shifts + middle]) for (ends, shifts), middle in pairs])

    def undo(self, points: np.ndarray) -> np.ndarray:
        """Return where points of the closed-up map really lie."""
        if self.knots is None:
            return points
        return Warp([np.stack([ends - shifts, -shifts]) for ends, shifts in self.knots])(points)


def filled_extent(points: np.ndarray) -> float:
    """Return the longer side of the map, without its empty stretches."""
    return float(np.ptp(Warp.over(points)(points), axis=0).max())


def _knots(axis: np.ndarray) -> np.ndarray:
    values = np.unique(np.append(axis[:: len(axis) // MOST_ROWS + 1], [axis.min(), axis.max()]))
    gaps, n_slices = np.diff(values), min(SLICES, len(values) // 2)
    if n_slices < 4:
        return np.zeros((2, 1))
    # Most slices of equal count hold no wide gap, so their median tells the length that is filled.
    filled = n_slices * np.median(np.diff(np.quantile(values, np.linspace(0, 1, n_slices + 1))))
    if gaps.sum() <= TOO_LONG * filled:
        return np.zeros((2, 1))
    caps = np.sort(gaps)
    lengths = np.cumsum(caps) + caps * np.arange(len(caps))[::-1]  # with every gap cut to that cap
    cap = max(np.interp(CLOSED_UP * filled, lengths, caps), 3 * filled / len(gaps))
    wide = np.append(gaps > cap, False)
    knots = np.stack([values, np.append(0, np.cumsum(np.maximum(gaps - cap, 0)))])
    return knots[:, wide | np.roll(wide, 1)] if wide.any() else np.zeros((2, 1))
