"""Which nodes of a graph are joined, directly or through others."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def connected_parts(starts: np.ndarray, ends: np.ndarray, n_nodes: int) -> np.ndarray:
    """Number the parts that the links from `starts` to `ends` make, and return each node's."""
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(n_nodes, n_nodes))
    return connected_components(links, directed=False)[1]
