"""Predictive distributions of any shape, each held as its quantiles at the same `LEVELS`.

Everywhere here, `quantiles` is (rows, len(LEVELS)) and never falls along a row. Between levels a
quantile is linear in the normal score, so a normal law is held exactly.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

STEP = 0.25
SCORES = np.arange(-4, 4 + STEP, STEP)
LEVELS = ndtr(SCORES)
MEDIAN = len(SCORES) // 2
# The probability that each quantile stands for, in a sum that replaces an integral.
MASSES = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()


def normal_quantiles(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return the quantiles of normal laws."""
    return mean[:, None] + sd[:, None] * SCORES


def at_levels(quantiles: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """Return (rows, levels) for any levels between 0 and 1."""
    positions = (ndtri(levels) - SCORES[0]) / STEP
    below = np.floor(positions).astype(int).clip(0, len(SCORES) - 2)
    low, high = quantiles[:, below], quantiles[:, below + 1]
    return low + (positions - below) * (high - low)


def share_above(quantiles: np.ndarray, threshold: float) -> np.ndarray:
    """Return the probability of a value strictly above the threshold."""
    below = ((quantiles <= threshold).sum(axis=1) - 1).clip(0, len(SCORES) - 2)
    low, high = (quantiles[np.arange(len(below)), below + step] for step in (0, 1))
    # The quantiles can be level only where the threshold lies beyond them all.
    beyond = np.where(threshold >= high, np.inf, -np.inf)
    steps = np.divide(threshold - low, high - low, out=beyond, where=high > low)
    return ndtr(-(SCORES[below] + STEP * steps))


def mean_and_sd(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each distribution's mean and standard deviation."""
    median = quantiles[:, MEDIAN]
    # Summed about the median, a law that has one value has exactly that mean.
    mean = median + ((quantiles - median[:, None]) * MASSES).sum(axis=1)
    return mean, np.sqrt(((quantiles - mean[:, None]) ** 2 * MASSES).sum(axis=1))


def crps(quantiles: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return each row's continuous ranked probability score: twice its mean pinball loss."""
    errors = truth[:, None] - quantiles
    return 2 * (errors * (LEVELS - (errors < 0)) * MASSES).sum(axis=1)
