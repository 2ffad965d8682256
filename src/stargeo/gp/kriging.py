"""Kriging from the nearest sites."""

from dataclasses import dataclass

import numpy as np

from stargeo.core.compiled import in_parallel
from stargeo.gp.conditionals import Observed, condition
from stargeo.gp.covariance import Covariance
from stargeo.gp.neighbours import KdTree
from stargeo.gp.nngp import COPY_GAP

CHUNK = 512
COUNTS = (40, 80, 160)
LEAST_GAIN = 0.001  # as a share of the squared error
ROWS_TO_COMPARE = 8000


@dataclass(frozen=True)
class KrigedValues:
    """An entry per point."""

    values: np.ndarray  # (points, columns)
    variance: np.ndarray  # of a new row, so with the nugget
    roughness: np.ndarray  # how variable the first column is nearby; 1 is as the model expects
    weight: np.ndarray  # of all the sites together; the rest is the mean's

    @classmethod
    def empty(cls, n: int, n_columns: int) -> "KrigedValues":
        """Return room for `n` points."""
        return cls(np.empty((n, n_columns)), *np.empty((3, n)))

    def take(self, rows: np.ndarray | slice) -> "KrigedValues":
        """Return the chosen points."""
        return KrigedValues(*(each[rows] for each in vars(self).values()))

    def put(self, rows: np.ndarray, part: "KrigedValues") -> None:
        """Fill in the chosen points."""
        for name, values in vars(part).items():
            getattr(self, name)[rows] = values


class Sites:
    """Columns of values at distinct sites, each the mean of `counts` rows."""

    def __init__(self, points: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
        self.points, self.values, self.counts = points, values, counts
        self._observed = Observed(points, np.ascontiguousarray(values[:, 0], np.float64), counts)
        self._tree = KdTree.unordered(points)

    @classmethod
    def from_rows(cls, points: np.ndarray, values: np.ndarray) -> "Sites":
        """Average the rows at each site. That loses nothing, and no site can crowd out the rest."""
        order = np.lexsort(points.T)
        points = points[order]
        starts = np.flatnonzero(np.append(True, (points[1:] != points[:-1]).any(axis=1)))
        counts = np.diff(starts, append=len(points)).astype(np.float64)
        means = np.add.reduceat(values[order], starts, dtype=np.float64) / counts[:, None]
        first = values[order, 0]
        # Copies of one value are one measurement.
        counts[
            np.maximum.reduceat(first, starts) - np.minimum.reduceat(first, starts) < COPY_GAP
        ] = 1
        return cls(points[starts], means, counts)

    def krige(self, covariance: Covariance, points: np.ndarray, count: int) -> KrigedValues:
        """Predict every column at the points, from `count` sites each, for a mean of zero."""
        n = len(points)
        kriged = KrigedValues.empty(n, self.values.shape[1])

        def fill(start: int) -> None:
            part = slice(start, start + CHUNK)
            neighbours = self._tree.nearest(points[part], min(count, len(self.points)))
            given = condition(covariance, self._observed, points[part], neighbours)
            kriged.values[part] = (given.weights[:, None, :] @ self.values[neighbours])[:, 0]
            kriged.variance[part], kriged.roughness[part] = given.variance, given.roughness
            kriged.weight[part] = given.weights.sum(axis=1)

        in_parallel(fill, range(0, n, CHUNK))
        return kriged


class Rehearsal:
    """Kriging of held-out points, each from the sites that go with its fold."""

    def __init__(
        self,
        covariance: Covariance,
        sites: list[Sites],
        folds: np.ndarray,
        points: np.ndarray,
        values: np.ndarray,
    ) -> None:
        self.covariance, self.sites, self.folds = covariance, sites, folds
        self.points, self.values = points, values
        self._compared = np.linspace(
            0, len(points) - 1, min(len(points), ROWS_TO_COMPARE), dtype=int
        )
        self._kriged: dict[int, KrigedValues] = {}  # the compared rows, by count

    def krige(self, count: int, rows: np.ndarray | slice = slice(None)) -> KrigedValues:
        """Predict some or all of the points."""
        wanted = np.arange(len(self.points))[rows]
        kriged = KrigedValues.empty(len(wanted), self.sites[0].values.shape[1])
        is_known = np.isin(wanted, self._compared) & (count in self._kriged)
        if is_known.any():
            places = np.searchsorted(self._compared, wanted[is_known])
            kriged.put(is_known, self._kriged[count].take(places))
        for fold, sites in enumerate(self.sites):
            own = (self.folds[wanted] == fold) & ~is_known
            kriged.put(own, sites.krige(self.covariance, self.points[wanted[own]], count))
        return kriged

    def enough(self, among: np.ndarray | None = None) -> int:
        """Go up through `COUNTS` for as long as the values, or those `among`, are predicted better.

        A few sites do amid the data. Gaps and noise call for many, which take longer.
        """
        some = self._compared
        counted = np.ones(len(some), bool) if among is None else among[some]
        if len(self.sites[0].points) <= COUNTS[0] or not counted.any():
            return COUNTS[0]
        best, least = COUNTS[0], np.inf
        for count in COUNTS:
            if count not in self._kriged:
                self._kriged[count] = self.krige(count, some)
            error = np.mean((self.values[some] - self._kriged[count].values[:, 0])[counted] ** 2)
            if error > (1 - LEAST_GAIN) * least:
                break
            best, least = count, error
        return best
