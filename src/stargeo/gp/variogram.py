"""Empirical semivariograms: pairs of rows at every scale, averaged in bins of distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from stargeo.core.ties import NINE_DECIMALS, snapped, stretched
from stargeo.gp.covariance import Covariance

BINS = 24
LEAST_PAIRS = 20  # in a bin that is shown
MOST_ROWS = 20_000  # that are paired with their neighbours
RANDOM_PAIRS = 200_000
WIDEST_GAP = 10  # from one distance to the next, within one area


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows, and how far apart each lies."""

    first: np.ndarray
    second: np.ndarray
    distance: np.ndarray

    @classmethod
    def among(cls, points: np.ndarray) -> Self:
        """Pair any two rows, and neighbours among ever fewer rows, so that every scale has some."""
        random, n_rows = np.random.default_rng(0), len(points)
        rows = random.permutation(n_rows)[:MOST_ROWS]
        pairs = [random.integers(n_rows, size=(2, min(RANDOM_PAIRS, n_rows**2)))]
        among = np.arange(n_rows)
        places = snapped(points / (np.ptp(points, axis=0).max() or 1), NINE_DECIMALS)
        while len(among) > 100:
            tree = KDTree(places[among], balanced_tree=False, compact_nodes=False)
            pairs.append(np.stack([rows, among[tree.query(places[rows], k=[2])[1][:, 0]]]))
            among = random.choice(among, len(among) // 4, replace=False)
        first, second = np.hstack(pairs)
        return cls(first, second, np.linalg.norm(points[first] - points[second], axis=1))

    def within(self, width: float) -> Self:
        """Leave out pairs at one site, and those that only the edges of an area this wide give."""
        keep = (self.distance > 0) & (self.distance <= 0.6 * width)
        return type(self)(self.first[keep], self.second[keep], self.distance[keep])

    def binned(self, *values: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Return the edges of ever wider bins of distance, their counts, and the values' means."""
        edges = np.geomspace(np.quantile(self.distance, 0.002), self.distance.max(), BINS + 1)
        bins = np.searchsorted(stretched(edges[1:-1]), self.distance)
        counts = np.bincount(bins)
        return edges, counts, [np.bincount(bins, each) / np.maximum(counts, 1) for each in values]


@dataclass(frozen=True)
class Variogram:
    """An entry per bin of distance."""

    distance: np.ndarray
    observed: np.ndarray  # half the mean squared difference
    fitted: np.ndarray  # the model's value over the same pairs, so in their mix of directions


def variogram(points: np.ndarray, residuals: np.ndarray, covariance: Covariance) -> Variogram:
    """Return the semivariogram of the residuals, beside that of a fitted covariance."""
    pairs = Pairs.among(points)
    pairs = pairs.within(_width(pairs.distance))
    if not len(pairs.distance):
        return Variogram(*np.empty((3, 0)))
    observed = (residuals[pairs.first] - residuals[pairs.second]) ** 2 / 2
    offsets = points[pairs.first] - points[pairs.second]
    fitted = covariance.sill + covariance.nugget - covariance.at(offsets)
    _, counts, means = pairs.binned(pairs.distance, observed, fitted)
    return Variogram(*(each[counts >= LEAST_PAIRS] for each in means))


def _width(distances: np.ndarray) -> float:
    """Return the longest distance within an area, should there be several, or a stray row."""
    longer = np.sort(distances)[len(distances) // 4 :]
    gaps = (longer[:-1] > 0) & (longer[1:] > WIDEST_GAP * longer[:-1])
    return float(longer[np.argmax(np.append(gaps, True))])
