"""Finding the visits to one site when their coordinates differ, or points drawn from polygons."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from stargeo.core.graphs import connected_parts
from stargeo.core.ties import cell_of, stretched

FEWEST_GROUPS = 12  # for a grouping that is only inferred
SEPARATION = 5  # Clusters lie this many times farther apart than neighbours within one do.
LEAST_JOINED = 0.1  # share of the sites; scattered points have a few close pairs by chance
TOWN_SHARE = 0.2  # A cluster with more of the rows counts only if it is a single spot.
MOST_SITES = 20_000  # More are first gathered into cells.


class SiteGraph:
    """The distinct places of some rows, each linked to those around it."""

    def __init__(self, points: np.ndarray) -> None:
        self.site_of, self.sites = _sites(points)
        n_sites, links = len(self.sites), np.zeros(0, int)
        if n_sites > FEWEST_GROUPS:
            corners = Delaunay(self.sites, qhull_options="QJ").simplices
            sides = np.column_stack([corners.ravel(), np.roll(corners, 1, 1).ravel()])
            links = np.unique(np.sort(sides, axis=1) @ [n_sites, 1])
        self.starts, self.ends = np.divmod(links, n_sites)

    def clusters(self, features: np.ndarray | None = None) -> np.ndarray | None:
        """Return each row's cluster, with links measured on the map or between `features`.

        The shortest tree through clustered sites has many short links, and then far longer ones.
        """
        if not len(self.starts):
            return None
        first_rows = np.unique(self.site_of, return_index=True)[1]
        places = self.sites if features is None else features[first_rows].astype(float)
        lengths = np.linalg.norm(places[self.starts] - places[self.ends], axis=1)
        lengths = lengths.clip(np.finfo(float).tiny)  # A sparse matrix has no links of length 0.
        links = coo_array((lengths, (self.starts, self.ends)), (len(places),) * 2)
        tree = minimum_spanning_tree(links).tocoo()
        lengths = np.sort(tree.data)
        n_short = np.arange(1, len(lengths) - FEWEST_GROUPS + 2)
        is_gap = lengths[(n_short + len(lengths)) // 2] >= SEPARATION * lengths[n_short - 1]
        # Clusters can nest, so the widest kind is tried first.
        for count in n_short[is_gap & ~np.append(is_gap[1:], False)][::-1]:
            longest = stretched(lengths[count - 1])
            short = tree.data <= longest
            parts = connected_parts(tree.row[short], tree.col[short], len(places))
            sizes = np.bincount(parts[self.site_of])
            is_spot = np.ptp(places[parts == sizes.argmax()], axis=0).max() <= SEPARATION * longest
            is_fair = is_spot or sizes.max() <= TOWN_SHARE * len(self.site_of)
            if count >= LEAST_JOINED * len(places) and len(sizes) >= FEWEST_GROUPS and is_fair:
                return parts[self.site_of]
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
