"""The empirical semivariogram of some residuals, beside the fitted one."""

from dataclasses import dataclass

import numpy as np

from stargeo.gp.covariance import Covariance
from stargeo.gp.neighbours import KdTree

BINS = 20
LEAST_PAIRS = 20
NEAREST = 16
MOST_ROWS = 10_000  # of one sample that are paired with their neighbours
ALL_PAIRS = 400  # rows in the last sample
WIDEST_GAP = 10  # from one distance to the next, within one area


@dataclass(frozen=True)
class Variogram:
    """An entry per bin of distance. The bins widen geometrically."""

    distance: np.ndarray
    observed: np.ndarray  # half the mean squared difference
    fitted: np.ndarray  # the model's value over the same pairs, so in their mix of directions


def variogram(points: np.ndarray, residuals: np.ndarray, covariance: Covariance) -> Variogram:
    """Pair neighbours within ever smaller random samples, so that every scale has its pairs."""
    shuffled = np.random.default_rng(0).permutation(len(points))
    pairs, size = [], len(points)
    while size:
        sample, rows = shuffled[:size], shuffled[: min(size, MOST_ROWS)]
        count = size if size <= ALL_PAIRS else NEAREST
        near = sample[KdTree.unordered(points[sample]).nearest(points[rows], count)]
        pairs.append([np.repeat(rows, count), near.ravel()])
        size = max(size // 4, ALL_PAIRS) if size > ALL_PAIRS else 0
    first, second = np.hstack(pairs)
    offsets = points[first] - points[second]
    distance = np.linalg.norm(offsets, axis=1)
    # Pairs farther apart than this all come from the edges of the area.
    keep = (distance > 0) & (distance <= 0.6 * _width(distance))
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


def _width(distances: np.ndarray) -> float:
    """Return the longest distance within an area, should there be several, or a stray row."""
    longer = np.sort(distances)[len(distances) // 4 :]
    gaps = (longer[:-1] > 0) & (longer[1:] > WIDEST_GAP * longer[:-1])
    return float(longer[np.argmax(np.append(gaps, True))])
