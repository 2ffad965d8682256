"""How far rows lie from the labels that a model has learnt from."""

import numpy as np
from scipy.spatial import KDTree

from stargeo.data.dataset import Dataset, TableData


def site_tree(data: Dataset, rows: np.ndarray) -> KDTree:
    """Return a tree of the labelled rows' sites, each once, as `Space.cartesian` points."""
    sites = data.coords[rows]
    if isinstance(data, TableData):  # In a table, many rows can share a site.
        sites = np.unique(sites[:, 0] + 1j * sites[:, 1]).view(np.float64).reshape(-1, 2)
    return KDTree(data.space.cartesian(sites), 32, compact_nodes=False, balanced_tree=False)
