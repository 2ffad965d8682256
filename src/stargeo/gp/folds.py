"""Blocks and folds of rows. A group, such as a polygon or a repeated site, is never cut."""

import numpy as np

from stargeo.core.blocks import at_group_centres, count_groups, halvings
from stargeo.gp.neighbours import KdTree

HALVINGS = 5
BLOCKS = 2**HALVINGS
WIDEST_GROUP = 5  # times the usual distance between groups


def equal_blocks(points: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Number the rows by compact blocks that hold about equally many groups."""
    centres, members = _centres(points, groups)
    return halvings(centres, HALVINGS)[members] if len(points) else np.zeros(0, np.int64)


def deal(points: np.ndarray, groups: np.ndarray | None, count: int, in_blocks: bool) -> np.ndarray:
    """Number the rows by up to `count` folds: close groups apart, or else in whole blocks."""
    if in_blocks:
        occupied, blocks = np.unique(equal_blocks(points, groups), return_inverse=True)
        if len(occupied) >= count:
            return blocks % count
    centres, members = _centres(points, groups)
    return np.argsort(KdTree.unordered(centres).order)[members] % count


def lie_apart(train: np.ndarray, val: np.ndarray) -> bool:
    """Say whether validation points lie much farther from training sites than these from others."""
    sites = np.unique(train, axis=0)
    return _gaps(sites, val, 1) > _gaps(sites, sites, 4)


def sites_of(points: np.ndarray, target: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the row at whose place each row's value was measured.

    A polygon's pixels all copy one value. Taken as measurements, they would show a field that is
    perfectly smooth, so they all move to the central pixel.
    """
    rows = np.arange(len(points))
    # Polygons that touch can be one group, so each of a group's values has a centre.
    _, first, members = np.unique(groups + 1j * target, return_index=True, return_inverse=True)
    if len(first) > 2 * count_groups(len(rows), groups):
        return rows  # The values vary within groups, and are equal only by chance.
    centres = at_group_centres(points, members)[first]
    offsets = np.linalg.norm(points - centres[members], axis=1)
    order = np.lexsort([offsets, members])
    central = order[np.searchsorted(members[order], np.arange(len(first)))]
    # Copies of a row can lie anywhere, and have no centre.
    spacing = _gaps(centres, centres, min(2, len(centres)))
    stays = offsets > WIDEST_GROUP * spacing
    return np.where(np.bincount(members, stays)[members] > 0, rows, central[members])


def _gaps(sites: np.ndarray, points: np.ndarray, rank: int) -> float:
    """Return the median distance from a point to its site of this rank, where 1 is the nearest."""
    nearest = sites[KdTree.unordered(sites).nearest(points, rank)[:, -1]]
    return float(np.median(np.linalg.norm(points - nearest, axis=1)))


def _centres(points: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's centre, and each row's index among them."""
    if groups is None:
        return points, np.arange(len(points))
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    return at_group_centres(points, members)[first], members
