"""The range of values that a target can take, as far as its labels show."""

import math
from typing import Any

import numpy as np

from stargeo.core.errors import StargeoError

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


def checked_bounds(ends: list[Any], values: np.ndarray | None = None) -> tuple[float, float]:
    """Return [lowest, highest], where None is no limit, or refuse if the labels lie outside."""
    if len(ends) != 2 or not all(isinstance(end, int | float | None) for end in ends):
        raise StargeoError(f"method.range needs two ends, as in [0,100] or [0,null], not {ends}")
    low = -math.inf if ends[0] is None else float(ends[0])
    high = math.inf if ends[1] is None else float(ends[1])
    if values is not None:
        rounding = 1e-6 * np.ptp(values)
        if values.min() < low - rounding or values.max() > high + rounding:
            raise StargeoError(
                f"the labels run from {values.min():g} to {values.max():g}, beyond "
                f"method.range={ends}: widen it, or declare a fill value in dataset.nodata"
            )
    return low, high
