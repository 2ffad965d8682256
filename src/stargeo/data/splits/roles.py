"""A row's role in a run, and dealing rows or whole groups out among the roles."""

from enum import IntEnum

import numpy as np
import pandas as pd

from stargeo.core.errors import StargeoError


class Role(IntEnum):
    """A row's part in a run. The values are those of split.tif."""

    UNUSED = 0
    TRAIN = 1
    VAL = 2
    TEST = 3


def deal_rows(n_rows: int, val: float, test: float, seed: int) -> np.ndarray:
    """Draw rows one by one."""
    n_test, n_val = (max(round(share * n_rows), share > 0) for share in (test, val))
    roles = np.full(n_rows, Role.TRAIN, np.uint8)
    roles[:n_test], roles[n_test : n_test + n_val] = Role.TEST, Role.VAL
    return np.random.default_rng(seed).permutation(roles)


def deal_groups(
    groups: np.ndarray, labels: np.ndarray | None, val: float, test: float, seed: int, what: str
) -> np.ndarray:
    """Deal shuffled groups out until each role has about its share of the rows.

    If that leaves one of the classes in `labels` out of training, deal class by class.
    """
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
    if labels is not None and len(absent_classes(labels, roles[groups] == Role.TRAIN)):
        return deal_by_class(groups, labels, val, test, seed, what)
    return roles[groups]


def deal_by_class(
    groups: np.ndarray, labels: np.ndarray, val: float, test: float, seed: int, what: str
) -> np.ndarray:
    """Give each role its share of each class's groups. Training is served first, then the test."""
    strata = rarest_class(groups, labels)
    order = np.random.default_rng(seed).permutation(len(strata))
    roles = np.full(len(strata), Role.TRAIN, np.uint8)
    for stratum in np.unique(strata):
        own = order[strata[order] == stratum]
        spare = len(own) - 1
        n_test = min(max(round(test * len(own)), test > 0), spare - (spare > 1))
        n_val = min(max(round(val * len(own)), 1), spare - n_test)
        roles[own[:n_test]], roles[own[n_test : n_test + n_val]] = Role.TEST, Role.VAL
    if not (roles == Role.VAL).any():  # No class has three groups, so they take turns.
        roles[np.flatnonzero(roles == Role.TEST)[1::2]] = Role.VAL
    if not (roles == Role.VAL).any():
        raise StargeoError(
            f"every class must train, and too few are left to hold out of the {len(strata)} {what}"
        )
    return roles[groups]


def rarest_class(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each group, the one of its classes that the fewest groups hold."""
    n_classes = int(labels.max()) + 1
    holder, held = np.divmod(pd.unique(groups.astype(np.int64) * n_classes + labels), n_classes)
    by_rarity = np.argsort(np.bincount(held), kind="stable")
    rank = np.full(groups.max() + 1, n_classes)
    np.minimum.at(rank, holder, np.argsort(by_rarity)[held])
    return by_rarity[rank]


def absent_classes(labels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the classes that some rows have, but none of the chosen ones."""
    counts = np.bincount(labels)
    return np.flatnonzero((counts > 0) & (np.bincount(labels[chosen], minlength=len(counts)) == 0))


def thinned(roles: np.ndarray, keep: float, seed: int) -> np.ndarray:
    """Leave only a share `keep` of the training and validation rows in use."""
    if keep < 1:
        dropped = np.random.default_rng([seed, 1]).random(len(roles)) >= keep
        roles[dropped & (roles != Role.TEST)] = Role.UNUSED
    return roles
