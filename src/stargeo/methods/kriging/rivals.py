"""Linear means as the learner's rivals. On few rows they often win, and a mixture does better."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from stargeo.core.samples import Samples
from stargeo.learners import Lesson, teach
from stargeo.learners.linear import Linear
from stargeo.likelihoods.bounds import as_given
from stargeo.methods.interface import Setup
from stargeo.methods.kriging.means import LinearFit, LogLinearFit, Mean
from stargeo.methods.kriging.skew import LEAST_VARIATION
from stargeo.training import Examples

MOST_ROWS = 5000  # With more, the learner finds a linear mean about as well by itself.
MOST_COLUMNS = 500  # features times steps
LEAST_AMOUNT = 0.1  # as a share of the mean. Amounts are raised to this before their log is taken.
# The prior on the shares. Their sum centres on 1, and the mixture on equal parts.
TOTAL_SD, PART_SD = 0.4, 0.4


def has_rivals(setup: Setup, rows: Samples) -> bool:
    """Say whether the data is small, and the configured learner is not a linear one already."""
    is_small = len(rows) <= MOST_ROWS and setup.n_features * setup.n_steps <= MOST_COLUMNS
    return is_small and not isinstance(setup.new_learner(), Linear)


def fit_rivals(setup: Setup, rows: Samples, parts: Sequence[Examples]) -> list[Mean]:
    """Return a linear mean and, for amounts, a log-linear one. Each has a member for each part."""
    rivals: list[Mean] = [_ridge(setup, rows, parts)]
    labels = as_given(rows.target, setup.scaling.target_offset, setup.scaling.target_scale)
    if labels.min() >= 0 and labels.std() > LEAST_VARIATION * labels.mean():
        amounts = labels + max(LEAST_AMOUNT * labels.mean() - labels.min(), 0)
        rivals.append(_log_linear(setup, rows, parts, amounts / setup.scaling.target_scale))
    return rivals


def _ridge(setup: Setup, rows: Samples, parts: Sequence[Examples]) -> LinearFit:
    """Fit each part under its own loss, with the penalty chosen by GCV."""
    learners = [Linear(setup.n_features, setup.n_steps, setup.likelihood) for _ in parts]
    lessons = [Lesson(*pair, None, setup.seed) for pair in zip(learners, parts, strict=True)]
    teach(lessons, setup.training, "linear mean")
    coefficients = np.hstack([learner.coefficients for learner in learners])
    coefficients[0] -= LinearFit(coefficients).members(rows).mean(axis=0)
    return LinearFit(coefficients)


def _log_linear(
    setup: Setup, rows: Samples, parts: Sequence[Examples], amounts: np.ndarray
) -> LogLinearFit:
    logs = np.log(amounts, dtype=np.float32)
    linear = _ridge(setup, rows, [replace(p, loss=replace(p.loss, target=logs)) for p in parts])
    # The exponential of a mean log falls short of the mean, so each member is scaled up to it.
    linear.coefficients[0] += np.log(amounts.mean() / np.exp(linear.members(rows)).mean(axis=0))
    return LogLinearFit(linear.coefficients, float(logs.max()), float(amounts.mean()))


def shares(slopes: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Return the most probable share of each mean, from the target's regression on them all.

    None is negative. They add up to 1 at most, and what is left goes to a constant.
    """
    count = len(slopes)
    prior = TOTAL_SD**-2 + (np.eye(count) - 1 / count) / PART_SD**2
    root = np.linalg.cholesky(precision + prior)
    pull = precision @ slopes + prior.sum(axis=1) / count
    found = nnls(root.T, np.linalg.solve(root, pull))[0]
    return found / max(found.sum(), 1.0)
