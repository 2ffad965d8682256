"""The nearest-neighbour Gaussian process: its graph, sparse Cholesky factor and likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stargeo.core.compiled import compiled, in_parallel
from stargeo.core.errors import StargeoError
from stargeo.gp.conditionals import Conditionals, Observed, condition
from stargeo.gp.covariance import Covariance
from stargeo.gp.neighbours import KdTree

CHUNK = 1536  # rows per task; fixed, so that sums do not depend on the number of threads
LEAST_VARIANCE = 1e-12  # of standardised values, should the mean explain them exactly
COPY_GAP = 1e-4  # between standardised values that are the same but for rounding
MOSTLY = 0.9
MOST_LINKS = 500_000_000  # rows times neighbours; a link takes about 20 bytes


@dataclass(frozen=True)
class Score:
    """A likelihood at its best overall variance, with slopes by `Covariance.parameters`."""

    covariance: Covariance  # scaled to that variance
    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray


@dataclass(frozen=True)
class Nngp:
    """A joint density as a product: each of `rows` given its nearest earlier points."""

    points: np.ndarray  # (n, axes)
    ranks: np.ndarray  # (n,) each point's place in the ordering
    rows: np.ndarray  # the points that have a factor in the product, close ones together
    neighbours: np.ndarray  # (rows, m), -1 where there are too few earlier points

    @classmethod
    def build(cls, points: np.ndarray, count: int, n_first: int | None = None) -> Self:
        """Link each point to `count` earlier ones in max-min order, `n_first` ahead of the rest."""
        count = min(count, len(points) - 1)
        if len(points) * count > MOST_LINKS:
            raise StargeoError(
                f"{len(points):,} rows with {count} neighbours each pass the limit of "
                f"{MOST_LINKS:,} links: lower method.neighbours, or use fewer rows"
            )
        if n_first is None or n_first == len(points):
            tree = KdTree(points)
        else:
            first, rest = in_parallel(KdTree, [points[:n_first], points[n_first:]])
            tree = KdTree(points, np.concatenate([first.ranks, n_first + rest.ranks]))
        return cls(points, tree.ranks, tree.order, tree.earlier(tree.order, count))

    def only(self, keep: np.ndarray) -> Self:
        """Return the product over the rows where `keep` is true."""
        return replace(self, rows=self.rows[keep], neighbours=self.neighbours[keep])

    def without_copies(self, values: np.ndarray) -> Self:
        """Leave out the rows that repeat a site, if nearly all of them repeat its value too.

        They are then no second measurement, and would show a nugget of zero beyond all doubt.
        """
        if not self.neighbours.size:
            return self
        nearest = self.neighbours[:, 0]
        repeats = (nearest >= 0) & (self.points[self.rows] == self.points[nearest]).all(axis=1)
        copies = repeats & np.isclose(values[self.rows], values[nearest], rtol=0, atol=COPY_GAP)
        return self.only(~copies) if copies.sum() > MOSTLY * repeats.sum() else self

    def thinned(self, most: int) -> Self:
        """Return about `most` rows: the earliest, which tell of long ranges, and an even spread."""
        if len(self.rows) <= most:
            return self
        keep = self.ranks[self.rows] < most // 3
        keep[np.linspace(0, len(keep) - 1, most - most // 3).astype(int)] = True
        return self.only(keep)

    def distances(self, others: np.ndarray) -> np.ndarray:
        """Return how far each row is from another point, leaving out those at the same site."""
        distances = np.linalg.norm(self.points[self.rows] - self.points[others], axis=1)
        return distances[distances > 0]

    def factor(self, covariance: Covariance, dtype: type = np.float64) -> tuple[np.ndarray, ...]:
        """Return the columns and entries (n, 1 + m) of V, where V'V is the precision matrix.

        Row i starts with point i itself. Unused entries point there too, with weight 0.
        """
        shape = len(self.points), 1 + self.neighbours.shape[1]
        columns, entries = np.empty(shape, np.int32), np.zeros(shape, dtype)
        columns[:] = np.arange(shape[0])[:, None]

        def write(part: slice, given: Conditionals) -> None:
            rows, neighbours = self.rows[part], self.neighbours[part]
            scale = given.variance**-0.5
            columns[rows, 1:] = np.where(neighbours < 0, rows[:, None], neighbours)
            entries[rows, 0], entries[rows, 1:] = scale, -given.weights * scale[:, None]

        self._map(write, covariance, np.zeros(shape[0]))
        return columns, entries

    def log_likelihood(self, covariance: Covariance, values: np.ndarray) -> float:
        """Return the log density of the values, for a mean of zero."""
        return float(self.log_factors(covariance, values).sum())

    def log_factors(self, covariance: Covariance, values: np.ndarray) -> np.ndarray:
        """Return each row's part of `log_likelihood`."""

        def factors(part: slice, given: Conditionals) -> np.ndarray:
            squares = (values[self.rows[part]] - given.mean) ** 2 / given.variance
            return -0.5 * (squares + np.log(2 * np.pi * given.variance))

        return np.concatenate(self._map(factors, covariance, values))

    def score(self, covariance: Covariance, values: np.ndarray) -> Score:
        """Return the likelihood with the overall variance profiled out, and its slopes."""
        chain = _chain_rule(covariance)

        def totals(part: slice, given: Conditionals) -> tuple[np.ndarray, float]:
            errors = values[self.rows[part]] - given.mean
            by_mean = given.mean_slopes @ chain / np.sqrt(given.variance)[:, None]
            by_variance = given.variance_slopes @ chain / given.variance[:, None]
            z = errors / np.sqrt(given.variance)
            table = np.column_stack([by_mean, by_variance, z, z * z, np.ones_like(z)])
            return table.T @ table, np.log(given.variance).sum()

        parts = self._map(totals, covariance, values, slopes=True)
        products, log_variances = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        n, p = len(self.rows), chain.shape[1]
        mean, variance, (z, z2, one) = slice(p), slice(p, 2 * p), range(2 * p, 2 * p + 3)
        scale = max(
            float(products[z, z]) / n, LEAST_VARIANCE / (covariance.sill + covariance.nugget)
        )
        gradient = (products[mean, z] + products[variance, z2] / 2) / scale
        return Score(
            covariance.scaled(scale),
            float(-0.5 * (log_variances + n * (1 + math.log(2 * math.pi * scale)))),
            gradient - products[variance, one] / 2,
            products[mean, mean] / scale + products[variance, variance] / 2,
        )

    def regress(
        self, covariance: Covariance, design: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the GLS coefficients of the values on the columns, and their covariance matrix."""
        table = np.column_stack([design, values])

        def products(part: slice, given: Conditionals) -> np.ndarray:
            expected = (given.weights[:, None, :] @ table[self.neighbours[part]])[:, 0]
            white = (table[self.rows[part]] - expected) / np.sqrt(given.variance)[:, None]
            return white.T @ white

        total = np.sum(self._map(products, covariance, values), axis=0)
        inverse = np.linalg.pinv(total[:-1, :-1], rcond=1e-8)
        return inverse @ total[:-1, -1], inverse

    def simulate(self, covariance: Covariance, noise: np.ndarray) -> np.ndarray:
        """Turn independent standard normal values into a draw from the process."""
        values = np.zeros(len(noise))
        _substitute(*self.factor(covariance), np.argsort(self.ranks), noise, values)
        return values

    def _map(
        self,
        function: Callable[[slice, Conditionals], Any],
        covariance: Covariance,
        values: np.ndarray,
        slopes: bool = False,
    ) -> list[Any]:
        observed = Observed(self.points, np.asarray(values, np.float64), np.ones(len(values)))

        def run(start: int) -> Any:
            part = slice(start, start + CHUNK)
            targets, neighbours = self.points[self.rows[part]], self.neighbours[part]
            return function(part, condition(covariance, observed, targets, neighbours, slopes))

        return in_parallel(run, range(0, len(self.rows), CHUNK))


def _chain_rule(covariance: Covariance, step: float = 1e-5) -> np.ndarray:
    """Return the slopes of the nugget, variances and metrics by the fitted parameters."""

    def raw(parameters: np.ndarray) -> np.ndarray:
        moved = covariance.with_parameters(parameters)
        return np.append(moved.nugget, moved.table()[:, :5])

    centre = covariance.parameters()
    moves = step * np.eye(len(centre))
    return np.column_stack([raw(centre + move) - raw(centre - move) for move in moves]) / (2 * step)


@compiled
def _substitute(
    columns: np.ndarray, entries: np.ndarray, order: np.ndarray, noise: np.ndarray, out: np.ndarray
) -> None:
    """Solve V out = noise, where V is triangular in the given order."""
    for row in order:
        total = noise[row]
        for k in range(1, columns.shape[1]):
            total -= entries[row, k] * out[columns[row, k]]
        out[row] = total / entries[row, 0]
