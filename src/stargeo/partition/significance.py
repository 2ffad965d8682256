"""Does a split lower the loss on held-out rows by more than chance?"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from stargeo.core.blocks import at_group_centres, halvings

HALVINGS_PER_SIDE = 4  # 16 blocks


@dataclass(frozen=True)
class TTest:
    """An upper-tailed test that the mean gain is above zero."""

    t: float
    df: float
    p: float


def paired_test(gains: np.ndarray, groups: np.ndarray | None = None) -> TTest:
    """Eq. 3, on each row's or group's loss without the split minus its loss with it."""
    if groups is not None:
        gains = at_group_centres(gains[:, None], groups)[np.unique(groups, return_index=True)[1], 0]
    return _stratified_test([gains])


def blocks_by_side(
    points: np.ndarray, side: np.ndarray, groups: np.ndarray | None = None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each side of a split that has rows, those rows and the block of each.

    A group of rows stays in one block, on the side where most of it lies.
    """
    points, side = at_group_centres(points, groups), at_group_centres(side[:, None], groups) > 0.5
    sides = [rows for rows in (np.flatnonzero(side), np.flatnonzero(~side)) if len(rows)]
    blocks = (halvings(points[rows], HALVINGS_PER_SIDE) for rows in sides)
    numbered = (np.unique(block, return_inverse=True)[1] for block in blocks)
    return list(zip(sides, numbered, strict=True))


def block_test(gains: np.ndarray, blocks: list[tuple[np.ndarray, np.ndarray]]) -> TTest:
    """Test the sums of the gains over spatial blocks, as nearby rows are not independent.

    Each side has its own blocks, so that a small region's evidence is not lost in one or two.
    Losses have long tails, and one huge gain would swell the variance until it hid itself. So
    the test is on signed square roots, and it also needs the plain total to be a gain.
    """
    sums = [np.bincount(block, gains[rows]) for rows, block in blocks]
    if sums and min(map(len, sums)) < 2:
        sums = [np.concatenate(sums)]
    test = _stratified_test([np.sign(values) * np.sqrt(np.abs(values)) for values in sums])
    return test if gains.sum() > 0 else replace(test, p=max(test.p, 0.5))


def effect_size(before: float, unsplit: float, split: float) -> float:
    """Eq. 4: the gain from splitting over the gain from extra training alone, if there is one."""
    return (unsplit - split) / (before - unsplit) if before > unsplit else np.inf


def _stratified_test(strata: list[np.ndarray]) -> TTest:
    """Test the grand total, with Welch and Satterthwaite's degrees of freedom."""
    sizes = np.array([len(values) for values in strata])
    if not len(sizes) or sizes.min() < 2:
        return TTest(0.0, 0.0, 1.0)
    variances = sizes * np.array([np.var(values, ddof=1, dtype=np.float64) for values in strata])
    if not variances.sum() > 0:
        return TTest(0.0, 0.0, 1.0)
    t = sum(values.sum(dtype=np.float64) for values in strata) / np.sqrt(variances.sum())
    df = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return TTest(float(t), float(df), float(stdtr(df, -t)))
