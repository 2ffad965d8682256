"""The distribution of a point given its neighbours, on which likelihood and kriging both rest.

For a target with neighbours N, covariances K among them and k with it, and values r:
the weights are b = K^-1 k, the mean is b'r, and the variance is sill + nugget - b'k.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stargeo.core.compiled import compiled
from stargeo.gp.covariance import Covariance
from stargeo.gp.neighbours import Point, origin_of
from stargeo.gp.simd import LANES, decay, load, spread, sqrt, store

LOCAL = 20  # neighbours that tell the local roughness


@dataclass(frozen=True)
class Observed:
    """Values at known points."""

    points: np.ndarray  # (n, axes) float64
    values: np.ndarray  # (n,) float64
    counts: np.ndarray  # (n,) float64: a value that is the mean of c rows has 1/c of the nugget


@dataclass(frozen=True)
class Conditionals:
    """An entry per target. The slopes are by the nugget, then each term's variance and metric."""

    mean: np.ndarray
    variance: np.ndarray  # of a new row, so with the nugget
    roughness: np.ndarray  # the nearest neighbours' variance over what the covariance expects
    weights: np.ndarray  # (targets, neighbours)
    mean_slopes: np.ndarray  # (targets, 1 + 5 terms), or no columns if not asked for
    variance_slopes: np.ndarray


def condition(
    covariance: Covariance,
    observed: Observed,
    targets: np.ndarray,
    neighbours: np.ndarray,
    slopes: bool = False,
) -> Conditionals:
    """Condition each target point on its row of `neighbours`, in which -1 stands for none."""
    n_slopes = 1 + 5 * len(covariance.terms) if slopes else 0
    moments, weights = np.empty((len(targets), 3 + 2 * n_slopes)), np.empty(neighbours.shape)
    _condition_all(
        covariance.table(),
        float(covariance.nugget),
        observed.points,
        observed.values,
        observed.counts,
        np.ascontiguousarray(targets),
        np.ascontiguousarray(neighbours, np.int32),
        moments,
        weights,
        origin_of(observed.points, targets),
    )
    mean, variance, roughness = moments[:, :3].T
    # Rounding can take the variance below the nugget, which in theory it never is.
    variance = np.maximum(variance, covariance.nugget)
    by_mean, by_variance = moments[:, 3 : 3 + n_slopes], moments[:, 3 + n_slopes :]
    return Conditionals(mean, variance, roughness, weights, by_mean, by_variance)


@compiled
def _condition_all(
    terms: np.ndarray,
    nugget: float,
    points: np.ndarray,
    values: np.ndarray,
    counts: np.ndarray,
    targets: np.ndarray,
    neighbours: np.ndarray,
    moments: np.ndarray,
    weights: np.ndarray,
    origin: Point,
) -> None:
    """Work through the targets, one in each lane. A lane's m neighbours come first, then it."""
    m, n_axes = neighbours.shape[1], len(origin)
    n_pairs, with_slopes = (m + 1) * (m + 2) // 2, moments.shape[1] > 3
    offsets, present, share = _scratch(n_axes * (m + 1)), _scratch(m + 1), _scratch(m + 1)
    solved, contrast, results = _scratch(m + 1), _scratch(m + 1), _scratch(moments.shape[1])
    matrix, pair_slopes = _scratch(n_pairs), _scratch(2 * len(terms) * n_pairs * with_slopes)
    for first in range(0, len(targets), LANES):
        for lane in range(LANES):
            target = min(first + lane, len(targets) - 1)
            for i in range(m + 1):
                point = neighbours[target, i] if i < m else -1
                present[i, lane] = point >= 0 or i == m
                solved[i, lane] = values[point] if point >= 0 else 0.0
                share[i, lane] = 1 / counts[point] if point >= 0 else 1.0
                for axis in range(n_axes):
                    offset = points[point, axis] - targets[target, axis] if point >= 0 else 0.0
                    offsets[n_axes * i + axis, lane] = offset
        _fill(terms, nugget, offsets, present, share, matrix, pair_slopes, origin)
        _solve(matrix, present, solved, contrast, results)
        if with_slopes:
            _differentiate(
                len(terms), offsets, share, pair_slopes, solved, contrast, results, origin
            )
        for lane in range(min(LANES, len(targets) - first)):
            for i in range(moments.shape[1]):
                moments[first + lane, i] = results[i, lane]
            for i in range(m):
                weights[first + lane, i] = -contrast[i, lane]


@compiled
def _scratch(rows: int) -> np.ndarray:
    """Return (rows, LANES) that starts on a cache line, so that no load straddles two."""
    memory = np.empty((rows + 1) * LANES)
    skip = (8 - np.int64(memory.ctypes.data) // 8 % 8) % 8
    return memory[skip : skip + rows * LANES].reshape(rows, LANES)


@compiled(inline="always")
def _products(offsets: np.ndarray, i: int, j: int, n_axes: int) -> tuple:
    """Return dx^2, dy^2 and dx dy between two points, and the sum of the further axes' squares."""
    dx = load(offsets, n_axes * i) - load(offsets, n_axes * j)
    dy = load(offsets, n_axes * i + 1) - load(offsets, n_axes * j + 1)
    zz = spread(0.0)
    for axis in range(2, n_axes):
        dz = load(offsets, n_axes * i + axis) - load(offsets, n_axes * j + axis)
        zz += dz * dz
    return dx * dx, dy * dy, dx * dy, zz


@compiled
def _fill(
    terms: np.ndarray,
    nugget: float,
    offsets: np.ndarray,
    present: np.ndarray,
    share: np.ndarray,
    matrix: np.ndarray,
    pair_slopes: np.ndarray,
    origin: Point,
) -> None:
    """Write the covariance's lower triangle row by row, and its slopes by variance and by h^2."""
    one, pair = spread(1.0), 0
    for i in range(len(present)):
        for j in range(i + 1):
            xx, yy, xy, zz = _products(offsets, i, j, len(origin))
            both = load(present, i) * load(present, j)
            total = spread(nugget) * load(share, i) if i == j else spread(0.0)
            for t in range(len(terms)):
                variance, a, b = spread(terms[t, 0]), spread(terms[t, 5]), spread(terms[t, 6])
                square = spread(1e-60) + spread(terms[t, 1]) * xx + spread(terms[t, 2]) * yy
                h = sqrt(square + spread(terms[t, 3]) * xy + spread(terms[t, 4]) * zz)
                fall = both * decay(h)
                correlation = (one + h * (a + b * h)) * fall
                total += variance * correlation
                if len(pair_slopes):
                    by_h = (a - one + h * (b + b - a - b * h)) * fall
                    store(pair_slopes, 2 * (pair * len(terms) + t), correlation)
                    store(pair_slopes, 2 * (pair * len(terms) + t) + 1, variance * by_h / (h + h))
            store(matrix, pair, total)
            pair += 1


@compiled
def _solve(
    matrix: np.ndarray,
    present: np.ndarray,
    solved: np.ndarray,
    contrast: np.ndarray,
    results: np.ndarray,
) -> None:
    """Factor the matrix as L L', keeping 1 / L[i, i] on the diagonal, and substitute.

    `solved` goes from (r, 0) to (K^-1 r, 0), and `contrast` becomes (-b, 1).
    """
    m, zero, one = len(solved) - 1, spread(0.0), spread(1.0)
    squares = count = one  # one neighbour's worth of belief in the covariance as it is
    for i in range(m + 1):
        row = i * (i + 1) // 2
        variance, innovation = load(matrix, row + i), load(solved, i)
        for j in range(i):
            above = j * (j + 1) // 2
            entry = load(matrix, row + j)
            for k in range(j):
                entry -= load(matrix, row + k) * load(matrix, above + k)
            entry *= load(matrix, above + j)
            store(matrix, row + j, entry)
            variance -= entry * entry
            innovation -= entry * load(solved, j)
        if i == m:
            store(results, 0, zero - innovation)
            store(results, 1, variance)
            store(results, 2, squares / count)
            break
        store(matrix, row + i, one / sqrt(variance))
        store(solved, i, innovation * load(matrix, row + i))
        if i < LOCAL:
            squares += load(solved, i) * load(solved, i)
            count += load(present, i)
    store(contrast, m, one)
    for i in range(m - 1, -1, -1):
        weight, value = zero, load(solved, i)
        for j in range(m, i, -1):
            entry = load(matrix, j * (j + 1) // 2 + i)
            weight -= entry * load(contrast, j)
            value -= entry * load(solved, j)
        inverse = load(matrix, i * (i + 1) // 2 + i)
        store(contrast, i, weight * inverse)
        store(solved, i, value * inverse)


@compiled
def _differentiate(
    n_terms: int,
    offsets: np.ndarray,
    share: np.ndarray,
    pair_slopes: np.ndarray,
    solved: np.ndarray,
    contrast: np.ndarray,
    results: np.ndarray,
    origin: Point,
) -> None:
    """A change dK moves the mean by solved' dK contrast, the variance by contrast' dK contrast."""
    n_slopes, pair = 1 + 5 * n_terms, 0
    for slope in range(3, len(results)):
        store(results, slope, spread(0.0))
    for i in range(len(solved)):
        for j in range(i + 1):
            on_mean = load(solved, i) * load(contrast, j)
            on_variance = load(contrast, i) * load(contrast, j)
            if i == j:
                _add(results, 3, on_mean * load(share, i))
                _add(results, 3 + n_slopes, on_variance * load(share, i))
            else:
                on_mean += load(solved, j) * load(contrast, i)
                on_variance += on_variance
            xx, yy, xy, zz = _products(offsets, i, j, len(origin))
            for t in range(n_terms):
                by_variance = load(pair_slopes, 2 * (pair * n_terms + t))
                by_h2 = load(pair_slopes, 2 * (pair * n_terms + t) + 1)
                changes = by_variance, by_h2 * xx, by_h2 * yy, by_h2 * xy, by_h2 * zz
                for k in range(5):
                    _add(results, 4 + 5 * t + k, on_mean * changes[k])
                    _add(results, 4 + 5 * t + k + n_slopes, on_variance * changes[k])
            pair += 1


@compiled(inline="always")
def _add(array: np.ndarray, row: int, amount: Any) -> None:
    store(array, row, load(array, row) + amount)
