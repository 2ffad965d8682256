"""Weighted least squares around many points, for many bandwidths in one pass.

The bisquare weight (1 - d^2/h^2)^2 is a polynomial in d^2. So running sums of the normal equations
times 1, d^2 and d^4, taken outwards from a point, give its fit at every radius h on the way.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from stargeo.core.compiled import compiled, in_parallel

PAIRS_AT_ONCE = 500_000
SPARE_SITES = 16  # beyond the bandwidth, to get past ties in distance
LEAST_VARIANCE = 1e-7  # of a standardised feature, below which a neighbourhood cannot judge it


@dataclass(frozen=True)
class Fits:
    """The local fits at some points."""

    fitted: np.ndarray  # (points, bandwidths)
    leverage: np.ndarray  # (points, bandwidths): the hat matrix's diagonal, for fitted rows
    coefficients: np.ndarray  # (points, columns), at the last bandwidth


class LocalFits:
    """Regressions of `target` on `design`, whose first column is ones.

    Each is fitted as a correction to the `overall` coefficients. So a slope that a neighbourhood
    cannot determine keeps its overall value, and `shrinkage` pulls towards that value.
    """

    def __init__(
        self, points: np.ndarray, design: np.ndarray, target: np.ndarray, overall: np.ndarray
    ) -> None:
        self.overall = overall
        self.sites, site_of = np.unique(points, axis=0, return_inverse=True)
        self.tree = KDTree(self.sites)
        # The lower triangle of Z'Z at each site, row by row, with the residual as Z's last column.
        columns = np.vstack([design.T, target - design @ overall])
        pairs = list(zip(*np.tril_indices(len(columns)), strict=True))[:-1]
        self.products = np.empty((len(self.sites), len(pairs)))
        for entry, (i, j) in enumerate(pairs):
            self.products[:, entry] = np.bincount(site_of, columns[i] * columns[j])
        self._rows_in_sparsest = np.cumsum(np.sort(self.products[:, 0]))

    def at(
        self, points: np.ndarray, design: np.ndarray, bandwidths: np.ndarray, shrinkage: float
    ) -> Fits:
        """Fit around each point. A bandwidth counts rows; several must be in ascending order."""
        enough = np.searchsorted(self._rows_in_sparsest, bandwidths[-1]) + SPARE_SITES
        n_near = min(int(enough), len(self.sites))
        shape = len(points), len(bandwidths)
        fitted, leverage, corrections = np.empty(shape), np.empty(shape), np.empty(design.shape)
        design = np.ascontiguousarray(design)
        step = PAIRS_AT_ONCE // (8 * n_near) + 1

        def fit(start: int) -> None:
            part = slice(start, start + step)
            outputs = fitted[part], leverage[part], corrections[part]
            near = self._nearest(points[part], n_near)
            _fit_outwards(*near, self.products, design[part], bandwidths, shrinkage, *outputs)

        in_parallel(fit, range(0, len(points), step))
        return Fits(fitted + (design @ self.overall)[:, None], leverage, corrections + self.overall)

    def _nearest(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the nearest sites and their squared distances, nearest first."""
        if 12 * count < len(self.sites):
            distances, sites = self.tree.query(points, count)
            return sites, distances**2
        squares = cdist(points, self.sites, "sqeuclidean")  # Sorting all now beats the tree.
        sites = np.ascontiguousarray(np.argsort(squares, axis=1)[:, :count])
        return sites, np.take_along_axis(squares, sites, axis=1)


@compiled
def _fit_outwards(
    sites: np.ndarray,
    squares: np.ndarray,
    products: np.ndarray,
    design: np.ndarray,
    bandwidths: np.ndarray,
    shrinkage: float,
    fitted: np.ndarray,
    leverage: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    n_near, n_entries = sites.shape[1], products.shape[1]
    sums, equations = np.empty((3, n_entries)), np.empty(n_entries)
    work = np.empty(design.shape[1])
    for point in range(len(sites)):
        sums[:] = 0.0
        taken, radius = 0, 0.0  # radius is squared
        tied = squares[point, 0] * 1.001
        for trial in range(len(bandwidths)):
            # Sites on the rim weigh nothing, so the rim must lie beyond the nearest one.
            while taken < n_near and (sums[0, 0] < bandwidths[trial] or radius <= tied):
                site, radius = sites[point, taken], squares[point, taken]
                for entry in range(n_entries):
                    value = products[site, entry]
                    sums[0, entry] += value
                    sums[1, entry] += value * radius
                    sums[2, entry] += value * radius * radius
                taken += 1
            reach = 1 / radius if radius > tied else 0.0
            for entry in range(n_entries):
                equations[entry] = sums[0, entry] + reach * (
                    reach * sums[2, entry] - 2 * sums[1, entry]
                )
            fitted[point, trial], leverage[point, trial] = _solve(
                equations, design[point], shrinkage, work, coefficients[point]
            )


@compiled
def _solve(
    packed: np.ndarray, row: np.ndarray, shrinkage: float, work: np.ndarray, slopes: np.ndarray
) -> tuple[float, float]:
    """Fill in the coefficients by Cholesky, in place. Return the row's fit and its leverage."""
    size, least = len(row), LEAST_VARIANCE * packed[0]
    for i in range(size + 1):  # The last row is the right-hand side, which this solves forwards.
        start = i * (i + 1) // 2
        for j in range(min(i + 1, size)):
            other = j * (j + 1) // 2
            value = packed[start + j]
            for k in range(j):
                value -= packed[start + k] * packed[other + k]
            if j < i:
                packed[start + j] = value * packed[other + j]
            else:  # The diagonal holds reciprocals, and zero drops a feature.
                value += shrinkage if i else 0.0
                packed[start + j] = 1 / np.sqrt(value) if value > least else 0.0
    right = size * (size + 1) // 2
    fit = leverage = 0.0
    for i in range(size):
        start, value = i * (i + 1) // 2, row[i]
        for k in range(i):
            value -= packed[start + k] * work[k]
        work[i] = value * packed[start + i]
        fit += work[i] * packed[right + i]
        leverage += work[i] ** 2
    for i in range(size - 1, -1, -1):
        value = packed[right + i]
        for k in range(i + 1, size):
            value -= packed[k * (k + 1) // 2 + i] * slopes[k]
        slopes[i] = value * packed[i * (i + 1) // 2 + i]
    return fit, leverage
