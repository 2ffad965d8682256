"""Linear models from the sums of their normal equations."""

import numpy as np

from stargeo.core.samples import Samples

ROWS_AT_ONCE = 16_384
MOST_FEATURES = 10_000
PENALTIES = np.logspace(-8, 3, 45)  # tried, per training row


def design(samples: Samples) -> np.ndarray:
    """Return float64 rows of a one, then the features of all steps."""
    width = int(np.prod(samples.features.shape[1:]))
    return np.column_stack([np.ones(len(samples)), samples.features.reshape(len(samples), width)])


def moments(samples: Samples) -> np.ndarray:
    """Return Z'Z, where Z is the design with the target as its last column."""
    starts = range(0, max(len(samples), 1), ROWS_AT_ONCE)
    parts = (samples.take(slice(start, start + ROWS_AT_ONCE)) for start in starts)
    blocks = (np.column_stack([design(part), part.target]) for part in parts)
    return np.asarray(sum(block.T @ block for block in blocks))


def ridge_path(sums: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """Return the intercept and slopes for each penalty, from `moments`. The intercept is free."""
    means = sums[0, 1:] / sums[0, 0]
    centred = sums[1:, 1:] - sums[0, 0] * np.outer(means, means)
    spreads, axes = np.linalg.eigh(centred[:-1, :-1])
    real = spreads > 1e-10 * sums[0, 0]  # Collinear features vary by rounding alone along others.
    spreads, axes = spreads[real], axes[:, real]
    slopes = (centred[-1, :-1] @ axes / (spreads + alphas[:, None])) @ axes.T
    return np.column_stack([means[-1] - slopes @ means[:-1], slopes])
