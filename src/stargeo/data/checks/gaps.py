"""Which gaps may be filled: those of a kind that the training rows had."""

import numpy as np
from scipy.special import bdtrc

from stargeo.core.compiled import compiled

FEW = 0.05  # of the training rows: so few say little about how long a gap can be bridged
BY_CHANCE = 1e-6


def gap_shares(longest: np.ndarray, n_steps: int) -> np.ndarray:
    """Return, for 0 to `n_steps` steps and each feature, the share of rows with so long a gap."""
    counts = np.zeros((n_steps + 1, longest.shape[1]))
    for feature, lengths in enumerate(longest.T):
        counts[:, feature] = np.bincount(lengths, minlength=n_steps + 1)
    return counts[::-1].cumsum(axis=0)[::-1] / max(len(longest), 1)


def gap_limits(shares: np.ndarray, is_scene: bool) -> np.ndarray:
    """Return the longest gap that may be filled in each feature, given training's `gap_shares`."""
    usual, longest = (shares[1:] >= FEW).sum(axis=0), (shares[1:] > 0).sum(axis=0)
    limits = np.maximum(usual + (usual + 1) // 2, np.minimum(longest, 2 * usual + 1))
    # A band is absent from whole areas, whose classes a network would then learn from its absence.
    n_steps = len(shares) - 1
    return np.minimum(limits, n_steps - (is_scene | (shares[-1] == 0)))


def narrowed(limits: np.ndarray, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lower the limits where new rows have a gap that was rare in training far more often."""
    found = gap_shares(longest_gaps(values), len(shares) - 1)
    # Clouds come in spells, so part of a series must be absent from all rows to count.
    too_many = np.where(shares < 2 * FEW, 0.99, 1.0)
    too_many[-1] = np.minimum(5 * shares[-1] + 0.1, 0.99)
    chance = bdtrc(np.rint(found * len(values)) - 1, len(values), shares)
    barred = (found > too_many) & (chance < BY_CHANCE)
    return np.where(barred.any(axis=0), np.minimum(limits, barred.argmax(axis=0) - 1), limits)


@compiled
def longest_gaps(values: np.ndarray) -> np.ndarray:
    """Return the most steps on end that each row lacks of each feature."""
    n_rows, n_steps, n_features = values.shape
    longest, run = np.zeros((n_rows, n_features), np.int16), np.zeros(n_features, np.int16)
    for row in range(n_rows):
        run[:] = 0
        for step in range(n_steps):
            for feature in range(n_features):
                run[feature] = 0 if np.isfinite(values[row, step, feature]) else run[feature] + 1
                longest[row, feature] = max(longest[row, feature], run[feature])
    return longest
