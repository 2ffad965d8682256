"""What validation rows say about a fitted model: how far to trust it, and how wide its errors are.

Nearby rows err together, so evidence is counted over spatial blocks, not over rows. Where it is
weak, each estimate stays near what the model itself says.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from stargeo.gp.folds import BLOCKS

FOLDS = 8
CHOICES = 6  # about how many are made on validation rows: when to stop, and the weights
MOST_OPTIMISM = 0.15
LEAST_ROWS = 10  # fewer validation rows are no evidence
ROWS_PER_KNOT = 200
MOST_KNOTS = 3
PRIOR_SD = 0.3  # of a blending weight, and of a slope of the log error size
COVERAGE = 0.95


def blend_weight(errors: np.ndarray, change: np.ndarray, blocks: np.ndarray, prior: float) -> float:
    """Return the share of `change`, from 0 to 1, that best removes `errors`."""
    if len(errors) < LEAST_ROWS or change @ change < 1e-12:
        return prior
    slope = errors @ change / (change @ change)
    pull = _shrink(np.array([slope - prior]), change[:, None], errors - slope * change, blocks)
    return float(np.clip(prior + pull[0], 0, 1))


@dataclass(frozen=True)
class Trust:
    """A weight from 0 to 1 that varies with the kriging variance, and so with remoteness."""

    variances: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls,
        errors: np.ndarray,
        change: np.ndarray,
        variance: np.ndarray,
        blocks: np.ndarray,
        prior: np.ndarray,
        freedom: int | None,
    ) -> Self:
        """Find the `blend_weight` of the near rows, the far rows and those between."""
        if not len(errors):
            return cls(np.zeros(1), np.ones(1))
        n_knots = np.clip((freedom or len(errors)) // ROWS_PER_KNOT, 1, MOST_KNOTS)
        groups = np.array_split(np.argsort(variance, kind="stable"), n_knots)
        weights = [blend_weight(errors[g], change[g], blocks[g], prior[g].mean()) for g in groups]
        return cls(np.array([np.median(variance[g]) for g in groups]), np.array(weights))

    def ending_at(self, variance: float, weight: float) -> Self:
        """Add a knot beyond the validation rows, unless they reach about as far."""
        if variance < 1.05 * self.variances[-1]:
            return self
        return type(self)(np.append(self.variances, variance), np.append(self.weights, weight))

    def full_at_a_site(self, nugget: float, nearest: float) -> Self:
        """Rise to 1 at a site, from the `nearest` rows that were checked."""
        variances = np.append(np.minimum([nugget, nearest], self.variances[0]), self.variances)
        return type(self)(variances, np.append([1.0, self.weights[0]], self.weights))

    def at(self, variance: np.ndarray) -> np.ndarray:
        """Interpolate between the knots."""
        return np.interp(variance, self.variances, self.weights)


@dataclass(frozen=True)
class Widening:
    """A factor on the kriging standard deviation: log-linear in predictors of error size."""

    low: np.ndarray  # each sign is clipped to the range that validation saw
    high: np.ndarray
    slopes: np.ndarray
    offset: float

    @classmethod
    def fit(cls, z: np.ndarray, signs: np.ndarray, blocks: np.ndarray, freedom: int | None) -> Self:
        """Fit the size of the standardised errors `z`, then scale it to cover 95% of them.

        With degrees of `freedom`, the covariance was fitted to these rows, and is as uncertain as
        in Student's law. Without, they are the validation rows, on which choices were made.
        """
        n, none = len(z), np.zeros(signs.shape[1])
        normal = ndtri(0.5 + COVERAGE / 2)
        student = stdtrit(freedom, 0.5 + COVERAGE / 2) / normal if freedom else 1.0
        if n < LEAST_ROWS or not z.any():
            return cls(none, none, none, float(np.log(student)))
        low, high = np.quantile(signs, [0.005, 0.995], axis=0)
        signs, sizes, slopes = np.clip(signs, low, high), np.abs(z), none
        centre = signs.mean(axis=0)
        if (freedom or n) >= ROWS_PER_KNOT:
            spread = np.where(high - low > 1e-6, signs.std(axis=0), np.inf)
            slopes, sizes = _cross_validated_slopes(sizes, (signs - centre) / spread, blocks)
            slopes /= spread
        # The quantile suits any tails but needs many rows. The normal law suits few rows.
        by_quantile = np.quantile(sizes, COVERAGE, method="weibull") / normal
        by_normal = np.sqrt(np.sum(sizes**2) / (n - 2))
        scale = np.average([by_quantile, by_normal], weights=[n, 50])
        scale *= student if freedom else _optimism(sizes, blocks)
        return cls(low, high, slopes, float(np.log(scale) - centre @ slopes))

    def at(self, signs: np.ndarray) -> np.ndarray:
        """Return the factor."""
        return np.exp(self.offset + np.clip(signs, self.low, self.high) @ self.slopes)


def shortfall(z: np.ndarray, n_groups: int) -> float:
    """Return the factor by which standardised errors are too large, beyond what chance explains."""
    size = np.abs(z).mean() / np.sqrt(2 / np.pi)
    return max(float(size / (1 + 2 * np.sqrt((np.pi / 2 - 1) / n_groups))), 1.0)


def _optimism(sizes: np.ndarray, blocks: np.ndarray) -> float:
    """Return how much larger errors will be on rows that took no part in any choice.

    As in Akaike's criterion, each choice costs 1 / n of the log error size. Here n is the number
    of independent rows that would leave the mean size as uncertain as the blocks show it to be.
    """
    by_block = np.bincount(blocks // 2, sizes / sizes.mean() - 1) / len(sizes)
    independent_rows = (np.pi / 2 - 1) / max(float(by_block @ by_block), 1e-12)
    return float(np.exp(min(CHOICES / independent_rows, MOST_OPTIMISM)))


def _cross_validated_slopes(
    sizes: np.ndarray, signs: np.ndarray, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keep as much of the slopes as carries over to other places.

    Also return the sizes over what the other places expect of them.
    """
    folds, expected = blocks * FOLDS // BLOCKS, np.zeros(len(sizes))
    for fold in range(FOLDS):
        if (rest := folds != fold).any():
            expected[~rest] = signs[~rest] @ _size_slopes(sizes[rest], signs[rest], blocks[rest])
    expected -= expected.mean()
    share = min(np.linspace(0, 1, 11), key=lambda k: np.mean((sizes * np.exp(-k * expected)) ** 2))
    return share * _size_slopes(sizes, signs, blocks), sizes * np.exp(-share * expected)


def _size_slopes(sizes: np.ndarray, signs: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Regress the mean size on the signs, with a log link, by Fisher scoring."""
    signs = signs - signs.mean(axis=0)
    design = np.column_stack([np.ones(len(sizes)), signs])
    solver, coefficients = np.linalg.pinv(design, rcond=1e-6), np.zeros(design.shape[1])
    for _ in range(30):
        misfit = sizes / (sizes.mean() or 1) * np.exp(-design @ coefficients) - 1
        coefficients += np.clip(0.5 * solver @ misfit, -0.3, 0.3)
    return _shrink(coefficients[1:], signs, misfit, blocks)


def _shrink(
    estimate: np.ndarray, design: np.ndarray, misfit: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Return a regression's posterior mean, given its uncertainty from block to block."""
    influence = np.linalg.pinv(design, rcond=1e-6) * misfit
    by_block = np.array([np.bincount(blocks, row) for row in influence])
    return np.linalg.lstsq(np.eye(len(estimate)) + by_block @ by_block.T / PRIOR_SD**2, estimate)[0]
