"""Whether a feature is the target in disguise, and not merely a good predictor of it."""

from bisect import bisect_right

import numpy as np

FEWEST_ROWS_TO_JUDGE = 20  # in fewer, a real feature can pass for an ID or the target by chance
MOST_ROWS_TO_JUDGE = 5_000
FEWEST_LEVELS = 10  # With fewer, a feature that has a large effect sorts the target too.
FEWEST_EXCEPTIONS = 5  # A value in fewer rows can fall on one class by chance.
SLIPS = 0.05  # the share of a copy's cells that may be wrong


def is_copy(values: np.ndarray, target: np.ndarray, n_groups: int, is_text: bool = False) -> bool:
    """Judge a feature, with NaN where empty, against class indices or float values.

    The rows come from `n_groups` polygons or sites, each of which may agree by chance as a whole.
    """
    known = ~np.isnan(values)
    values, target = values[known].astype(np.float64), target[known]
    if len(values) < FEWEST_LEVELS:
        return len(np.unique(values)) > 2 and not is_text and np.allclose(values, target, atol=0)
    if np.ptp(values) == 0 or np.ptp(target) == 0:
        return False
    if max(FEWEST_ROWS_TO_JUDGE, len(values) / 2) <= np.count_nonzero(values) < len(values):
        without_zeros = np.where(values == 0, np.nan, values)  # A copy's gaps are often 0.
        if is_copy(without_zeros, target, n_groups, is_text):
            return True
    if min(n_groups, len(values)) >= FEWEST_ROWS_TO_JUDGE and _marks_presence(values, target):
        return True
    if target.dtype.kind != "f":
        return _recodes_classes(values, target, min(n_groups, len(values)))
    return not is_text and _rescales_values(values, target)


def _marks_presence(values: np.ndarray, target: np.ndarray) -> bool:
    """Return whether one of them only says where the other is 0, as presence does for a catch."""
    return any(
        np.ptp(flag[none]) == 0 == np.ptp(flag[~none]) and np.ptp(flag) > 0
        for flag, none in ((values, target == 0), (target, values == 0))
        if FEWEST_EXCEPTIONS <= none.sum() <= len(none) - FEWEST_EXCEPTIONS
    )


def _recodes_classes(values: np.ndarray, target: np.ndarray, n_groups: int) -> bool:
    levels, level = np.unique(values, return_inverse=True)
    classes, label = np.unique(target, return_inverse=True)
    n_rows, n_levels, n_classes = len(values), len(levels), len(classes)
    if n_levels > min(3 * n_classes + SLIPS * n_rows, n_rows / 2):
        return False
    pairs = np.bincount(level * n_classes + label, minlength=n_levels * n_classes)
    pairs = pairs.reshape(n_levels, n_classes)
    # The rows that are told rightly by giving each value its commonest class, largest first.
    told = np.sort(pairs.max(axis=1))[::-1]
    # Where one class has nearly all rows, any feature tells most of them rightly.
    allowed = min(_slips_allowed(n_rows), (n_rows - pairs.sum(axis=0).max()) / 4)
    n_spellings = n_classes + (n_rows >= FEWEST_ROWS_TO_JUDGE)  # One name may be misspelt.
    if n_rows - told[:n_spellings].sum() <= allowed:
        return True
    if n_groups < FEWEST_ROWS_TO_JUDGE:
        return False
    subclasses = told.sum() == n_rows and n_levels <= min(3 * n_classes, n_groups / 10)
    merged_classes = pairs.max(axis=0).sum() == n_rows and _n_uncommon(values) >= FEWEST_EXCEPTIONS
    return bool(subclasses or merged_classes)


def _rescales_values(values: np.ndarray, target: np.ndarray) -> bool:
    # Rows that are 0 in both, as where nothing was caught, are no evidence.
    n_telling = min(_n_uncommon(values), _n_uncommon(target))
    if _n_off_line(values, target) <= 2 * SLIPS * n_telling:
        return True
    n_levels = min(len(np.unique(values)), len(np.unique(target)))
    if n_levels < FEWEST_LEVELS or len(values) < FEWEST_ROWS_TO_JUDGE:
        return False
    allowed = _slips_allowed(n_telling)  # A logarithm or a rounding keeps the order.
    return any(
        _is_sorted(signed[np.lexsort([signed, target])], allowed) for signed in (values, -values)
    )


def _slips_allowed(n_rows: int) -> float:
    """In few rows a good predictor is nearly right by chance, so there a copy must be exact."""
    return max(SLIPS * (n_rows - FEWEST_ROWS_TO_JUDGE), 0)


def _n_uncommon(values: np.ndarray) -> int:
    """Count the rows that do not hold the commonest value."""
    return len(values) - int(np.unique(values, return_counts=True)[1].max())


def _n_off_line(values: np.ndarray, target: np.ndarray) -> int:
    """Count the rows off a straight line, fitted by medians so that slips do not tilt it."""
    other = np.random.default_rng(0).permutation(len(values))
    rise, run = target - target[other], values - values[other]
    if not run.any() or not (slope := np.median(rise[run != 0] / run[run != 0])):
        return len(values)
    residuals = target - slope * values
    spread = np.ptp(np.percentile(np.unique(target), [25, 75]))
    return int((np.abs(residuals - np.median(residuals)) > 0.005 * spread).sum())


def _is_sorted(values: np.ndarray, allowed: float) -> bool:
    """Return whether the values ascend once `allowed` of them are taken out."""
    if (np.diff(values) < 0).sum() > allowed:  # Each descent costs a value at least.
        return False
    tails: list[float] = []  # the lowest end of an ascending subsequence of each length
    for value in values.tolist():
        length = bisect_right(tails, value)
        tails[length : length + 1] = [value]
    return len(values) - len(tails) <= allowed
