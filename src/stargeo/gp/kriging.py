"""Kriging from the nearest sites and from coarser and coarser samples of all of them."""

from dataclasses import dataclass

import numpy as np

from stargeo.compiled import in_parallel
from stargeo.gp.conditionals import Observed, condition
from stargeo.gp.covariance import Covariance
from stargeo.gp.neighbours import Tree

CHUNK = 2048
# The first sites in max-min order are an even sample of the area: a quarter of them, and so on.
THINNINGS = (4, 16, 64, 256)


@dataclass(frozen=True)
class Kriged:
    """An entry per point."""

    values: np.ndarray  # (points, columns)
    variance: np.ndarray  # of a new row, so with the nugget
    roughness: np.ndarray  # how variable the first column is nearby; 1 is as the model expects


class Sites:
    """Columns of values at distinct sites, each the mean of `counts` rows."""

    def __init__(self, points: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
        self.points, self.values, self.counts = points, values, counts
        self._observed = Observed(points, np.ascontiguousarray(values[:, 0]), counts)
        self._tree = Tree(points)

    @classmethod
    def from_rows(cls, points: np.ndarray, values: np.ndarray) -> "Sites":
        """Average the rows at each site. That loses nothing, and no site can crowd out the rest."""
        order = np.lexsort(points.T)
        points = points[order]
        starts = np.flatnonzero(np.append(True, (points[1:] != points[:-1]).any(axis=1)))
        counts = np.diff(starts, append=len(points)).astype(np.float64)
        means = np.add.reduceat(values[order], starts, dtype=np.float64) / counts[:, None]
        return cls(points[starts], means, counts)

    def krige(self, covariance: Covariance, points: np.ndarray, count: int) -> Kriged:
        """Predict every column at the points, from `count` sites each, for a mean of zero."""
        n = len(points)
        kriged = Kriged(np.empty((n, self.values.shape[1])), np.empty(n), np.empty(n))

        def fill(start: int) -> None:
            part = slice(start, start + CHUNK)
            neighbours = self._neighbours(points[part], min(count, len(self.points)))
            given = condition(covariance, self._observed, points[part], neighbours)
            kriged.values[part] = (given.weights[:, None, :] @ self.values[neighbours])[:, 0]
            kriged.variance[part], kriged.roughness[part] = given.variance, given.roughness

        in_parallel(fill, range(0, n, CHUNK))
        return kriged

    def _neighbours(self, points: np.ndarray, count: int) -> np.ndarray:
        """Take half from all sites, and the rest from the thinned samples.

        In a gap, the nearest sites all huddle on one shore. The thinned ones surround it.
        """
        found = np.full((len(points), count), -1, np.int32)
        each = count // (2 * len(THINNINGS))
        start = 0
        stops = count - each * np.arange(len(THINNINGS), -1, -1)
        for thinning, stop in zip((1, *THINNINGS), stops.tolist(), strict=True):
            self._tree.extend(
                points, found, start, stop, max(len(self.points) // thinning, 2 * stop)
            )
            start = stop
        return found
