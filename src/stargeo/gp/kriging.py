"""Kriging from the nearest sites."""

from dataclasses import dataclass

import numpy as np

from stargeo.compiled import in_parallel
from stargeo.gp.conditionals import Observed, condition
from stargeo.gp.covariance import Covariance
from stargeo.gp.neighbours import Tree

CHUNK = 512
COUNTS = (40, 80, 160)
LEAST_GAIN = 0.001  # as a share of the squared error
ROWS_TO_COMPARE = 8000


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
        self._tree = Tree.unordered(points)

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
            neighbours = self._tree.nearest(points[part], min(count, len(self.points)))
            given = condition(covariance, self._observed, points[part], neighbours)
            kriged.values[part] = (given.weights[:, None, :] @ self.values[neighbours])[:, 0]
            kriged.variance[part], kriged.roughness[part] = given.variance, given.roughness

        in_parallel(fill, range(0, n, CHUNK))
        return kriged

    def enough(self, covariance: Covariance, points: np.ndarray, values: np.ndarray) -> int:
        """Go up through `COUNTS` for as long as held-out values are predicted better.

        A few sites do amid the data. Gaps and noise call for many, which take longer.
        """
        if len(self.points) <= COUNTS[0] or not len(points):
            return COUNTS[0]
        some = np.linspace(0, len(points) - 1, min(len(points), ROWS_TO_COMPARE)).astype(int)
        best, least = COUNTS[0], np.inf
        for count in COUNTS:
            guesses = self.krige(covariance, points[some], count).values[:, 0]
            error = np.mean((values[some] - guesses) ** 2)
            if error > (1 - LEAST_GAIN) * least:
                break
            best, least = count, error
        return best
