"""Which rows are near-copies of each other: pixels of a polygon, visits to a site, duplicates.

A group must not both train and test, and it is one piece of evidence however many rows it has.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from stargeo.core.graphs import connected_parts
from stargeo.core.names import fold
from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.splits.clusters import FEWEST_GROUPS, MOST_SITES, SiteGraph
from stargeo.data.splits.patches import label_patches

SITE_COLUMN = re.compile(r"(site|station|plot|field|parcel|poly(gon)?|roi)(id|no|nr|code|name)?")
# A grouping that is only inferred must leave no group with more than this share of the rows.
LARGEST_SHARE = 0.5
ALIKE = 0.01  # Rows are near-copies if their group leaves this share of the features' variance.
MOST_MEASURES = 16  # features, which are enough to tell a copy from a neighbour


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
    measures = _measures(data) if isinstance(data, TableData) else np.zeros((0, 0))
    if data.groups is not None:
        yield "polygons", data.groups, True
    if isinstance(data, SceneData) and data.labels_are_raster:
        yield "patches of one label", label_patches(data), True
    if isinstance(data, TableData):
        yield "repeated sites", pd.factorize(data.coords @ [1, 1j])[0], True
        yield "duplicate rows", _duplicates(data), False
        for name in data.frame:
            if SITE_COLUMN.fullmatch(fold(name)):
                named = groups_in(data, name)
                yield f"values of '{name}'", named, _are_near_copies(measures, named)
    shapes = np.arange(len(data.target)) if data.groups is None else data.groups
    are_points = data.groups is not None and np.median(np.bincount(shapes)) <= 1
    if isinstance(data, TableData) or are_points:
        graph = SiteGraph(data.space.planar(data.coords))
        yield "tight clusters of points", graph.clusters(), False
        if measures.shape[1] > 1:
            yield "neighbours with the same features", graph.clusters(measures), False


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


def _measures(data: TableData) -> np.ndarray:
    """Return the standardised features that take many values, so are seldom alike by chance."""
    numbers = data.features.select_dtypes("number").iloc[data.rows, :MOST_MEASURES]
    numbers = numbers.loc[:, numbers.head(MOST_SITES).nunique() >= FEWEST_GROUPS]
    return ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy(np.float32)


def _are_near_copies(measures: np.ndarray, groups: np.ndarray) -> bool:
    if not measures.size or groups.min() < 0:
        return False
    centres = pd.DataFrame(measures).groupby(groups).transform("mean").to_numpy()
    return bool(np.mean((measures - centres) ** 2) < ALIKE)
