"""The range of values that a target can take, as far as its labels show."""

import math

import numpy as np

NEAR_THE_TOP = 0.02  # share of the labels that must reach 90 for them to count as percentages


def as_given(target: np.ndarray, offset: float, scale: float) -> np.ndarray:
    """Undo the standardising of float32 labels. Those that were 0, 1 or 100 are so again."""
    values = target.astype(np.float64) * scale + offset
    for end in (0, 1, 100):
        values[np.abs(values - end) <= 2e-7 * abs(end - offset)] = end
    return values


def possible_range(values: np.ndarray) -> tuple[float, float]:
    """Return the bounds of amounts, of shares or of percentages, if the labels look like those."""
    if values.min() < 0:
        return -math.inf, math.inf
    if values.max() <= 1:
        return 0.0, 1.0
    are_percentages = values.max() <= 100 and np.mean(values >= 90) >= NEAR_THE_TOP
    return 0.0, 100.0 if are_percentages else math.inf
