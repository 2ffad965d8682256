"""Which rows are near-copies of each other: pixels of a polygon, visits to a site, duplicates.

A group must not both train and test, and it is one piece of evidence however many rows it has.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from stargeo.core.graphs import connected_parts
from stargeo.core.names import fold
from stargeo.core.ties import cell_of, stretched
from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.splits.patches import label_patches

SITE_COLUMN = re.compile(r"(site|station|plot|field|parcel|poly(gon)?|roi)(id|no|nr|code|name)?")
# A grouping that is only inferred must give this many groups, and none above this share of rows.
FEWEST_GROUPS, LARGEST_SHARE = 12, 0.2
SEPARATION = 5  # Clusters lie this many times farther apart than neighbours within one do.
LEAST_JOINED = 0.1  # share of the sites; scattered points have a few close pairs by chance
MOST_SITES = 20_000  # More are first gathered into cells.


def with_groups(data: Dataset) -> Dataset:
    """Fill in `groups` and `grouped_by`, unless that has been done, and return the data."""
    if data.grouped_by is not None:
        return data
    groups, kinds = np.arange(len(data.target)), []
    for kind, found, is_certain in _groupings(data):
        joined = groups if found is None else _union(groups, found)
        if joined.max() < groups.max() and (is_certain or _is_plausible(joined)):
            groups = joined
            kinds.append(kind)
    data.groups, data.grouped_by = groups if kinds else None, " and ".join(kinds)
    return data


def groups_in(data: Dataset, column: str) -> np.ndarray:
    """Number the values of a column as they appear. An empty cell is -1."""
    # Not sorted, since a CSV's IDs are text and would sort unlike Parquet's numbers.
    spellings, ids = pd.factorize(data.column(column))
    # A stray space must not put one site on both sides of the split.
    trimmed = np.array([each.strip() if isinstance(each, str) else each for each in ids], object)
    return np.append(pd.factorize(trimmed)[0], -1)[spellings]


def _groupings(data: Dataset) -> Iterator[tuple[str, np.ndarray | None, bool]]:
    """Yield each kind of group, the rows' groups of that kind, and whether they are certain."""
    if data.groups is not None:
        yield "polygons", data.groups, True
    if isinstance(data, SceneData) and data.labels_are_raster:
        yield "patches of one label", label_patches(data), True
    if isinstance(data, TableData):
        yield "repeated sites", pd.factorize(data.coords @ [1, 1j])[0], True
        yield "duplicate rows", _duplicates(data), False
        for name in data.frame:
            if SITE_COLUMN.fullmatch(fold(name)):
                yield f"values of '{name}'", groups_in(data, name), False
    shapes = np.arange(len(data.target)) if data.groups is None else data.groups
    are_points = data.groups is not None and np.median(np.bincount(shapes)) <= 1
    if isinstance(data, TableData) or are_points:
        yield "tight clusters of points", _clusters(data.space.planar(data.coords)), False


def _is_plausible(groups: np.ndarray) -> bool:
    sizes = np.bincount(groups)
    return len(sizes) >= FEWEST_GROUPS and sizes.max() <= LARGEST_SHARE * len(groups)


def _union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Join the groups of `first` that share a group of `second`, and number them as they appear."""
    linked, offset = second >= 0, first.max() + 1
    parts = connected_parts(first[linked], offset + second[linked], offset + second.max() + 1)
    return pd.factorize(parts[first])[0]


def _duplicates(data: TableData) -> np.ndarray | None:
    """Group rows with the same features and target, unless they could well be alike by chance."""
    table = data.features.iloc[data.rows].copy(deep=False)
    table[len(table.columns)] = data.target  # No feature's name is a number.
    groups = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    if groups.max() + 1 == len(groups):
        return None
    log_chance = np.full(len(groups), np.log(len(groups)))
    for _, column in table.items():
        values = pd.factorize(column, use_na_sentinel=False)[0]
        log_chance += np.log(np.bincount(values)[values] / len(values))
    return np.where(log_chance < np.log(0.01), groups, -1)


def _clusters(points: np.ndarray) -> np.ndarray | None:
    """Find sites whose coordinates differ from visit to visit, or points drawn from polygons.

    The shortest tree through such points has many short links, and then far longer ones.
    """
    site_of, sites = _sites(points)
    if len(sites) <= FEWEST_GROUPS:
        return None
    triangles = Delaunay(sites, qhull_options="QJ").simplices
    sides = np.sort(np.column_stack([triangles.ravel(), np.roll(triangles, 1, 1).ravel()]), axis=1)
    starts, ends = np.divmod(np.unique(sides @ [len(sites), 1]), len(sites))
    lengths = np.hypot(*(sites[starts] - sites[ends]).T)
    tree = minimum_spanning_tree(coo_array((lengths, (starts, ends)), (len(sites),) * 2)).tocoo()
    lengths = np.sort(tree.data)
    n_short = np.arange(1, len(lengths) - FEWEST_GROUPS + 2)
    is_gap = lengths[(n_short + len(lengths)) // 2] >= SEPARATION * lengths[n_short - 1]
    # Clusters can nest, so the widest kind is tried first.
    for count in n_short[is_gap & ~np.append(is_gap[1:], False)][::-1]:
        short = tree.data <= stretched(lengths[count - 1])
        groups = connected_parts(tree.row[short], tree.col[short], len(sites))[site_of]
        if count >= LEAST_JOINED * len(sites) and _is_plausible(groups):
            return groups
    return None


def _sites(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's site and the sites, on the finest lattice that keeps them few."""
    unit = (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1)
    for level in range(7, 28) if len(points) > MOST_SITES else [27]:
        finer = pd.factorize(cell_of(unit * 2.0**level) @ [1, 1j])
        if level > 7 and len(finer[1]) > MOST_SITES:
            break
        site_of, sites = finer
    return site_of, np.column_stack([sites.real, sites.imag])
