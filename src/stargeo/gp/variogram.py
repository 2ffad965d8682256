"""The empirical semivariogram of some residuals, beside the fitted one."""

from dataclasses import dataclass

import numpy as np

from stargeo.gp.covariance import Covariance
from stargeo.gp.neighbours import Tree

BINS = 20
LEAST_PAIRS = 20
NEAREST = 12
ROWS_FOR_NEAR_PAIRS = 20_000
RANDOM_PAIRS = 400_000


@dataclass(frozen=True)
class Variogram:
    """An entry per bin of distance. The bins widen geometrically."""

    distance: np.ndarray
    observed: np.ndarray  # half the mean squared difference
    fitted: np.ndarray  # the model's value over the same pairs, so in their mix of directions


def variogram(points: np.ndarray, residuals: np.ndarray, covariance: Covariance) -> Variogram:
    """Use pairs of neighbours for the short distances, and random pairs for the long ones."""
    n, random = len(points), np.random.default_rng(0)
    rows = random.permutation(n)[:ROWS_FOR_NEAR_PAIRS]
    near = Tree.unordered(points).nearest(points[rows], min(NEAREST, n))
    pairs = random.integers(n, size=(2, min(RANDOM_PAIRS, n * n // 2)))
    first, second = np.hstack([[np.repeat(rows, near.shape[1]), near.ravel()], pairs])
    offsets = points[first] - points[second]
    distance = np.linalg.norm(offsets, axis=1)
    # Pairs farther apart than this all come from the edges of the area.
    keep = (distance > 0) & (distance <= 0.6 * distance.max())
    if not keep.any():
        return Variogram(*np.empty((3, 0)))
    observed = (residuals[first] - residuals[second]) ** 2 / 2
    fitted = covariance.sill + covariance.nugget - covariance.at(offsets)
    edges = np.geomspace(np.quantile(distance[keep], 0.002), distance[keep].max(), BINS + 1)
    bins = np.searchsorted(edges[1:-1], distance[keep])
    counts = np.bincount(bins)
    full = counts >= LEAST_PAIRS
    columns = distance, observed, fitted
    return Variogram(*(np.bincount(bins, each[keep])[full] / counts[full] for each in columns))
