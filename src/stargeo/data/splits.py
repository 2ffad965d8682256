"""Which rows train, validate and test. Each split returns a `Role` for every labelled row."""

from enum import IntEnum

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from stargeo.data.dataset import Dataset
from stargeo.errors import StargeoError


class Role(IntEnum):
    """A row's part in a run. The values are those of split.tif."""

    UNUSED = 0
    TRAIN = 1
    VAL = 2
    TEST = 3


_SPELLINGS = {
    **dict.fromkeys(["", "unused"], Role.UNUSED),
    **dict.fromkeys(["train", "training"], Role.TRAIN),
    **dict.fromkeys(["val", "valid", "validation"], Role.VAL),
    **dict.fromkeys(["test", "testing"], Role.TEST),
}


def random(data: Dataset, val: float, test: float, keep: float, seed: int) -> np.ndarray:
    """Draw rows one by one."""
    return thinned(_deal_rows(len(data.coords), val, test, seed), keep, seed)


def block(
    data: Dataset, val: float, test: float, size: float | None, keep: float, seed: int
) -> np.ndarray:
    """Draw whole squares of the map, for validation as for the test."""
    points = data.space.planar(data.coords)
    if not np.ptp(points, axis=0).any():
        raise StargeoError("all rows lie at one place, so there are no blocks: use split=random")
    per_side = np.clip(round(np.sqrt(len(points) / 25)), 4, 24)
    blocks = squares(points, size or np.ptp(points, axis=0).max() / per_side)
    return thinned(deal_groups(blocks, val, test, seed, "blocks; lower split.size"), keep, seed)


def group(
    data: Dataset, column: str, val: float, test: float, keep: float, seed: int
) -> np.ndarray:
    """Draw whole groups, such as fields or sites."""
    # Numbered as they appear, since a CSV's IDs are text and would sort unlike Parquet's numbers.
    spellings, ids = pd.factorize(data.column(column))
    if (spellings < 0).any():
        raise StargeoError(
            f"split.column {column} is empty in {(spellings < 0).sum():,} labelled rows"
        )
    # A stray space must not put one site on both sides of the split.
    trimmed = np.array([each.strip() if isinstance(each, str) else each for each in ids], object)
    groups = pd.factorize(trimmed)[0][spellings]
    return thinned(deal_groups(groups, val, test, seed, f"groups in {column}"), keep, seed)


def column(data: Dataset, column: str, val: float, keep: float, seed: int) -> np.ndarray:
    """Follow a column of train, val and test. Rows where it is empty are not used."""
    found, words = pd.factorize(data.column(column))
    lookup = []
    for word in words:
        if str(word).strip().lower() not in _SPELLINGS:
            raise StargeoError(f"split.column {column} holds '{word}': use train, val or test")
        lookup.append(_SPELLINGS[str(word).strip().lower()])
    roles = np.array([*lookup, Role.UNUSED], np.uint8)[found]
    if (roles == Role.TRAIN).any() and not (roles == Role.VAL).any():
        validate_like_test(data, roles, val, seed)
    return thinned(roles, keep, seed)


def last_period(data: Dataset, validate_on: str, val: float, keep: float, seed: int) -> np.ndarray:
    """Test on the last period, and validate on the one before it."""
    if data.time is None or len(periods := np.unique(data.time)) < 2:
        raise StargeoError("split=last_period needs two periods or more: set dataset.time")
    roles = np.full(len(data.time), Role.TEST, np.uint8)
    earlier = data.time < periods[-1]
    if validate_on == "previous" and len(periods) > 2:
        roles[earlier] = np.where(data.time[earlier] == periods[-2], Role.VAL, Role.TRAIN)
    else:
        roles[earlier] = _deal_rows(int(earlier.sum()), val, 0, seed)
    return thinned(roles, keep, seed)


def validate_like_test(data: Dataset, roles: np.ndarray, share: float, seed: int) -> None:
    """Turn training rows into validation rows that lie as far from the rest as test rows do.

    Single rows and ever larger squares are tried, and the nearest match is kept.
    """
    train, test = np.flatnonzero(roles == Role.TRAIN), np.flatnonzero(roles == Role.TEST)
    best = _deal_rows(len(train), share, 0, seed)
    points = data.space.planar(data.coords[train])
    extent = np.ptp(points, axis=0).max()
    if len(test) and extent > 0 and len(train) >= 10:
        spacing = extent / np.sqrt(len(train))
        wanted = _gap_profile(points, data.space.planar(data.coords[test]), spacing)

        def mismatch(dealt: np.ndarray) -> float:
            gaps = _gap_profile(points[dealt == Role.TRAIN], points[dealt == Role.VAL], spacing)
            return np.abs(gaps - wanted).mean()

        least = mismatch(best)
        size = 2 * spacing
        while size < extent / 2 and least > 0.15:
            blocks = squares(points, size)
            if blocks.max() >= 4:
                dealt = deal_groups(blocks, share, 0, seed, "blocks")
                if (distance := mismatch(dealt)) < least:
                    best, least = dealt, distance
            size *= 1.6
    roles[train] = best


def squares(points: np.ndarray, size: float) -> np.ndarray:
    """Number the occupied squares of a grid from 0, and return each point's."""
    # Stretched a hair, so that rounding does not decide for points on a regular lattice.
    cells = ((points - points.min(axis=0)) / (size * (1 + 1e-7) or 1)).astype(np.int64)
    return pd.factorize(cells[:, 0] * (cells[:, 1].max() + 1) + cells[:, 1], sort=True)[0]


def thinned(roles: np.ndarray, keep: float, seed: int) -> np.ndarray:
    """Leave only a share `keep` of the training and validation rows in use."""
    if keep < 1:
        dropped = np.random.default_rng([seed, 1]).random(len(roles)) >= keep
        roles[dropped & (roles != Role.TEST)] = Role.UNUSED
    return roles


def _deal_rows(n_rows: int, val: float, test: float, seed: int) -> np.ndarray:
    n_test, n_val = (max(round(share * n_rows), share > 0) for share in (test, val))
    roles = np.full(n_rows, Role.TRAIN, np.uint8)
    roles[:n_test], roles[n_test : n_test + n_val] = Role.TEST, Role.VAL
    return np.random.default_rng(seed).permutation(roles)


def deal_groups(groups: np.ndarray, val: float, test: float, seed: int, what: str) -> np.ndarray:
    """Deal shuffled groups out until each role has about its share of the rows."""
    sizes = np.bincount(groups)
    least = 2 + (test > 0)
    if len(sizes) < least:
        raise StargeoError(f"the split needs {least} parts, but there are only {len(sizes)} {what}")
    order = np.random.default_rng(seed).permutation(len(sizes))
    middles = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(groups)
    test_end = np.clip(np.searchsorted(middles, test), test > 0, len(sizes) - 2)
    val_end = np.clip(np.searchsorted(middles, test + val), test_end + 1, len(sizes) - 1)
    roles = np.full(len(sizes), Role.TRAIN, np.uint8)
    roles[order[:test_end]], roles[order[test_end:val_end]] = Role.TEST, Role.VAL
    return roles[groups]


def _gap_profile(known: np.ndarray, sought: np.ndarray, spacing: float) -> np.ndarray:
    """Return deciles of the log distance from sought points to the nearest known one."""
    tree = KDTree(known, balanced_tree=False, compact_nodes=False)
    gaps, _ = tree.query(sought[:: len(sought) // 5000 + 1])
    return np.quantile(np.log(gaps + spacing / 10), np.linspace(0.05, 0.95, 10))
