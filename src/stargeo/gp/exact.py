"""A Gaussian process by dense algebra, for a few thousand rows at most.

`values` is (rows, columns). The columns are independent draws under one kernel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dpotri

from stargeo.gp.exact_kernel import Kernel, KernelPrior

MOST_STEPS = 20
LONGEST_STEP = 1.5  # in standard deviations of the prior
LEAST_GAIN = 0.05  # in the log posterior
PAIRS_AT_ONCE = 250_000


@dataclass
class ExactGp:
    """The process, given some rows."""

    kernel: Kernel
    inputs: np.ndarray
    values: np.ndarray

    @cached_property
    def _solved(self) -> tuple[np.ndarray, np.ndarray]:
        """The Cholesky factor L of the rows' covariance K, and K^-1 values."""
        covariance = self.kernel.between(self.inputs, self.inputs)
        factor = _factor(covariance, self.kernel.nugget)
        white = solve_triangular(factor, self.values, lower=True)
        return factor, solve_triangular(factor, white, lower=True, trans="T")

    def predict(self, inputs: np.ndarray, with_sd: bool = True) -> np.ndarray:
        """Return the mean of each column at new rows and then, if asked, their common sd."""
        (factor, weights), parts = self._solved, []
        for part in np.array_split(inputs, len(inputs) * len(weights) // PAIRS_AT_ONCE + 1):
            across = self.kernel.between(part, self.inputs)
            columns = [across @ weights]
            if with_sd:
                white = solve_triangular(factor, across.T, lower=True, check_finite=False)
                variance = self.kernel.variance(part) - np.einsum("kr,kr->r", white, white)
                columns.append(np.sqrt(np.maximum(variance, self.kernel.nugget)))
            parts.append(np.column_stack(columns))
        return np.concatenate(parts)

    def leave_one_out(self, groups: np.ndarray | None = None) -> np.ndarray:
        """Return each row's means and then its sd, given the rows of all other groups."""
        factor, weights = self._solved
        precision = _inverse(factor)
        variances = 1 / np.diag(precision)
        errors = weights * variances[:, None]
        for group in [] if groups is None else np.flatnonzero(np.bincount(groups) > 1):
            own = np.flatnonzero(groups == group)
            covariance = np.linalg.inv(precision[np.ix_(own, own)])
            errors[own], variances[own] = covariance @ weights[own], np.diag(covariance)
        return np.column_stack([self.values - errors, np.sqrt(variances)])


def most_probable(
    prior: KernelPrior,
    parts: list[tuple[np.ndarray, np.ndarray]],
    start: np.ndarray | None = None,
    most_steps: int = MOST_STEPS,
) -> np.ndarray:
    """Return the draw at the posterior's mode, given independent parts of (inputs, values)."""

    def posterior(draw: np.ndarray) -> tuple[float, np.ndarray]:
        """Return its log, and Newton's step."""
        kernel = prior.kernel(draw, parts[0][0].shape[1])
        scores = [log_likelihood(kernel, *part) for part in parts]
        height, slopes, information = (np.sum(each, axis=0) for each in zip(*scores, strict=True))
        curvature = prior.loadings.T @ information @ prior.loadings + np.eye(len(draw))
        step = np.linalg.solve(curvature, prior.loadings.T @ slopes - draw)
        return height - draw @ draw / 2, step / max(np.abs(step).max() / LONGEST_STEP, 1)

    draw = np.zeros(prior.loadings.shape[1]) if start is None else start
    height, step = posterior(draw)
    for _ in range(most_steps - 1):
        new_height, new_step = posterior(draw + step)
        if (gain := new_height - height) > 0:
            draw, height, step = draw + step, new_height, new_step
        else:
            step = step / 3
        if abs(gain) < LEAST_GAIN:
            return draw
    return draw + step / 2


def log_likelihood(
    kernel: Kernel, inputs: np.ndarray, values: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return it less a constant, its slopes by the log parameters, and their average information.

    With a = K^-1 values and K_i the slope of K, a slope is tr((a a' - K^-1) K_i) / 2. The average
    information (K_i a)' K^-1 (K_j a) / 2 stands for the curvature, and needs no product of two
    matrices of the size of K.
    """
    linear = kernel.linear_part(inputs, inputs)
    terms = [term.with_slope(inputs) for term in kernel.terms]
    factor = _factor(sum((part for part, _ in terms), 1 + linear), kernel.nugget)
    precision, n_columns = _inverse(factor), values.shape[1]
    a = precision @ values
    height = -np.vdot(a, values) / 2 - n_columns * np.log(np.diag(factor)).sum()

    surprise = (a @ a.T - n_columns * precision) / 2
    slopes = [kernel.nugget * np.trace(surprise), np.vdot(surprise, linear)]
    moved = [
        kernel.nugget * a[:, None],
        (linear @ a)[:, None],
    ]  # K_i a: (rows, parameters, columns)
    for term, (part, slope) in zip(kernel.terms, terms, strict=True):
        # K_i is slope * (x - x')^2 for a column x, and expanding the square gives matrix products.
        x, pull = term.scaled(inputs), surprise * slope
        slopes += [
            np.vdot(surprise, part),
            *2 * (pull.sum(axis=1) @ x**2 - (x * (pull @ x)).sum(0)),
        ]
        x, xa = x[:, :, None], x[:, :, None] * a[:, None]
        first, second = (np.tensordot(slope, each, 1) for each in (xa, x * xa))
        moved += [(part @ a)[:, None], x**2 * (slope @ a)[:, None] - 2 * x * first + second]
    changes = np.concatenate(moved, axis=1)
    information = np.tensordot(changes, np.tensordot(precision, changes, 1), ([0, 2], [0, 2])) / 2
    return float(height), np.array(slopes), information


def _factor(covariance: np.ndarray, nugget: float) -> np.ndarray:
    covariance[np.diag_indices(len(covariance))] += nugget
    return cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


def _inverse(factor: np.ndarray) -> np.ndarray:
    lower, _ = dpotri(factor, lower=True)
    return lower + np.tril(lower, -1).T
