"""Which rows train, validate and test. Each split returns a `Role` for every labelled row."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from stargeo.core.blocks import at_group_centres
from stargeo.core.errors import Fact, StargeoError
from stargeo.core.ties import stretched
from stargeo.core.warp import filled_extent
from stargeo.data.dataset import Dataset
from stargeo.data.splits.groups import groups_in, with_groups
from stargeo.data.splits.roles import (
    Role,
    absent_classes,
    deal_by_class,
    deal_groups,
    deal_rows,
    thinned,
)

_SPELLINGS = {
    **dict.fromkeys(["", "unused"], Role.UNUSED),
    **dict.fromkeys(["train", "training"], Role.TRAIN),
    **dict.fromkeys(["val", "valid", "validation"], Role.VAL),
    **dict.fromkeys(["test", "testing"], Role.TEST),
}


def auto(data: Dataset, val: float, test: float, keep: float, seed: int) -> np.ndarray:
    """Draw whole polygons or sites where the data has them, and else rows."""
    n_rows, groups = len(data.target), with_groups(data).groups
    if groups is not None:
        data.notes["split"] = Fact(f"{groups.max() + 1:,} groups, by {data.grouped_by}, kept whole")
        what = f"groups ({data.grouped_by}): label more places, or divide them with split=random"
        return thinned(_deal_whole(data, groups, val, test, seed, what), keep, seed)
    data.notes["split"] = Fact("single rows, as no polygon or site repeats")
    roles = deal_rows(n_rows, val, test, seed)
    if data.classes and any(
        len(absent_classes(data.target, roles == role)) for role in np.unique(roles)
    ):
        what = "rows: label more, or merge rare classes"
        roles = deal_by_class(np.arange(n_rows), data.target, val, test, seed, what)
    return thinned(roles, keep, seed)


def random(data: Dataset, val: float, test: float, keep: float, seed: int) -> np.ndarray:
    """Draw rows one by one."""
    return thinned(deal_rows(len(data.coords), val, test, seed), keep, seed)


def block(
    data: Dataset, val: float, test: float, size: float | None, keep: float, seed: int
) -> np.ndarray:
    """Draw whole squares of the map, for validation as for the test."""
    points = group_centres(data)
    if not np.ptp(points, axis=0).any():
        raise StargeoError("all rows lie at one place, so there are no blocks: use split=random")
    per_side = np.clip(round(np.sqrt(len(points) / 25)), 4, 24)
    blocks = squares(points, size or filled_extent(points) / per_side)
    roles = deal_groups(blocks, class_labels(data), val, test, seed, "blocks; lower split.size")
    return thinned(roles, keep, seed)


def group(
    data: Dataset, column: str, val: float, test: float, keep: float, seed: int
) -> np.ndarray:
    """Draw whole groups, such as fields or sites."""
    groups = group_by(data, column)
    return thinned(_deal_whole(data, groups, val, test, seed, f"groups in {column}"), keep, seed)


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
        roles[earlier] = deal_rows(int(earlier.sum()), val, 0, seed)
    return thinned(roles, keep, seed)


def validate_like_test(data: Dataset, roles: np.ndarray, share: float, seed: int) -> None:
    """Turn training rows into validation rows that lie as far from the rest as test rows do.

    Single rows, whole groups and ever larger squares are tried, and the nearest match is kept.
    Single rows are no candidate where the test keeps groups whole.
    """
    train, test = np.flatnonzero(roles == Role.TRAIN), np.flatnonzero(roles == Role.TEST)
    points, centres = data.space.planar(data.coords[train]), group_centres(data)[train]
    labels = data.target[train] if data.classes else None
    draws = [deal_rows(len(train), share, 0, seed)]
    if data.groups is not None and (groups := pd.factorize(data.groups[train])[0]).max() > 0:
        what = f"groups ({data.grouped_by}): mark some rows as val in split.column"
        is_divided = np.isin(data.groups[test], data.groups[train]).any()
        draws = draws * int(is_divided) + [deal_groups(groups, labels, share, 0, seed, what)]
    best, extent = draws[0], filled_extent(points)
    if len(test) and extent > 0 and len(train) >= 10:
        spacing = extent / np.sqrt(len(train))
        wanted = _gap_profile(points, data.space.planar(data.coords[test]), spacing)

        def mismatch(dealt: np.ndarray) -> float:
            gaps = _gap_profile(points[dealt == Role.TRAIN], points[dealt == Role.VAL], spacing)
            return np.abs(gaps - wanted).mean()

        best = min(draws, key=mismatch)
        least, size = mismatch(best), 2 * spacing
        while size < extent / 2 and least > 0.15:
            blocks = squares(centres, size)
            if blocks.max() >= max(4, len(data.classes.names) if data.classes else 0):
                dealt = deal_groups(blocks, labels, share, 0, seed, "blocks")
                if (distance := mismatch(dealt)) < least:
                    best, least = dealt, distance
            size *= 1.6
    roles[train] = best


def group_by(data: Dataset, column: str) -> np.ndarray:
    """Make a column the data's groups, and return them."""
    groups = groups_in(data, column)
    if n_empty := int((groups < 0).sum()):
        raise StargeoError(f"split.column {column} is empty in {n_empty:,} labelled rows")
    data.groups, data.grouped_by = groups, f"values of '{column}'"
    return groups


def group_centres(data: Dataset) -> np.ndarray:
    """Return each row's planar place or, so that no block divides a group, its group's centre."""
    return at_group_centres(data.space.planar(data.coords), with_groups(data).groups)


def class_labels(data: Dataset) -> np.ndarray | None:
    """Return each row's class, if the task has classes."""
    return data.target if data.classes else None


def squares(points: np.ndarray, size: float) -> np.ndarray:
    """Number the occupied squares of a grid from 0, and return each point's."""
    cells = ((points - points.min(axis=0)) / (stretched(size) or 1)).astype(np.int64)
    return pd.factorize(cells[:, 0] * (cells[:, 1].max() + 1) + cells[:, 1], sort=True)[0]


def _deal_whole(
    data: Dataset, groups: np.ndarray, val: float, test: float, seed: int, what: str
) -> np.ndarray:
    if data.classes:
        return deal_by_class(groups, data.target, val, test, seed, what)
    return deal_groups(groups, None, val, test, seed, what)


def _gap_profile(known: np.ndarray, sought: np.ndarray, spacing: float) -> np.ndarray:
    """Return deciles of the log distance from sought points to the nearest known one."""
    tree = KDTree(known, balanced_tree=False, compact_nodes=False)
    gaps, _ = tree.query(sought[:: len(sought) // 5000 + 1])
    return np.quantile(np.log(gaps + spacing / 10), np.linspace(0.05, 0.95, 10))
