"""Blocks and folds of rows. A group, such as a polygon or a repeated site, is never cut."""

import numpy as np

from stargeo.gp.neighbours import Tree

BLOCKS = 32


def equal_blocks(points: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Number the rows by compact blocks that hold equally many groups."""
    places, n_groups = _places(points, groups)
    return places * BLOCKS // max(n_groups, 1)


def deal(points: np.ndarray, groups: np.ndarray | None, count: int, in_blocks: bool) -> np.ndarray:
    """Number the rows by up to `count` folds: close groups apart, or else in whole blocks."""
    places, n_groups = _places(points, groups)
    return (places * BLOCKS // max(n_groups, BLOCKS) if in_blocks else places) % count


def count_groups(n_rows: int, groups: np.ndarray | None) -> int:
    """Return how many pieces of evidence the rows are."""
    return n_rows if groups is None else len(np.unique(groups))


def lie_apart(train: np.ndarray, val: np.ndarray) -> bool:
    """Say whether validation points lie much farther from training sites than these from others."""
    sites = np.unique(train, axis=0)
    tree = Tree.unordered(sites)

    def gap(points: np.ndarray, rank: int) -> float:
        nearest = sites[tree.nearest(points, rank)[:, -1]]
        return float(np.median(np.linalg.norm(points - nearest, axis=1)))

    return gap(val, 1) > gap(sites, 4)


def _places(points: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, int]:
    """Return the place of each row's group along a path through space, and how many there are."""
    members: np.ndarray | slice = slice(None)
    if groups is not None:
        _, first, members = np.unique(groups, return_index=True, return_inverse=True)
        points = points[first]
    places = np.zeros(len(points), np.int64)
    if len(points):
        places[Tree.unordered(points).order] = np.arange(len(points))
    return places[members], len(points)
