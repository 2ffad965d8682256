"""How far from the labels a model that uses location may be believed.

Regions, fields and coordinates are learnt where the labels are. Validation rows show what they are
worth up to some distance from those labels. Beyond it, a place gets the plain model.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from stargeo.core.compiled import in_parallel
from stargeo.core.samples import Samples
from stargeo.core.space import EARTH_RADIUS, Space
from stargeo.core.ties import COARSE, HAIR, cell_of, snapped, stretched
from stargeo.gp.neighbours import KdTree
from stargeo.methods.evidence import is_clear, is_clustered
from stargeo.methods.interface import Setup, State

WITNESSES = 3  # validation groups that must lie at least as far out as the reach
ALPHA = 0.01  # Polygons can favour location by luck, so their gain must pass a test.
FADE = 1.25, 1.6  # The plain model takes over between these multiples of the reach.
# Labelled places are saved as grid cells: this many to a reach, or fewer if they would be too many.
CELLS_PER_REACH, MOST_CELLS = 4, 250_000
CHUNK = 16_384

Outputs = Callable[[Samples], np.ndarray]


@dataclass(frozen=True)
class Reach:
    """The places within `distance` of a label."""

    distance: float | None  # None is everywhere, and 0 is nowhere
    side: float = 1.0  # of a cell
    cells: np.ndarray | None = None  # (cells, 3), counted in sides

    @classmethod
    def validated(
        cls, setup: Setup, train: Samples, val: Samples, gains: np.ndarray, tested: bool = False
    ) -> Self:
        """Find the reach from each validation row's gain over the plain model.

        It ends with the validation rows, or earlier if the farther ones lose. `tested` says that
        the caller has already made sure of a gain.
        """
        sites = _points(setup.space, train.coords)
        tree = KdTree.unordered(sites)
        distances = _distances(tree, sites, _points(setup.space, val.coords))
        groups = np.arange(len(val)) if val.groups is None else pd.factorize(val.groups)[0]
        weighted = gains / np.bincount(groups)[groups]
        distance = _farthest_gain(distances, weighted, groups)
        near = distances <= stretched(distance)
        if not tested and (
            weighted[near].sum() <= 0
            or (is_clustered(val) and not is_clear(setup, val.take(near), gains[near], ALPHA))
        ):
            return cls(0.0)
        # If validation rows lie at training sites, the reach covers those, allowing for rounding.
        return cls(max(distance, _spacing(sites) / 10)).around(setup.space, train.coords)

    def around(self, space: Space, coords: np.ndarray) -> Self:
        """Return the same reach, measured from these labelled places."""
        if not self.distance:
            return self
        points, side = _points(space, coords), self.distance / CELLS_PER_REACH
        while True:
            cells = pd.DataFrame(cell_of(points / side + 0.5, HAIR)).drop_duplicates().to_numpy()
            if len(cells) <= MOST_CELLS:
                return replace(self, side=side, cells=np.ascontiguousarray(cells))
            points, side = cells * side, 2 * side

    def weights(self, space: Space, coords: np.ndarray) -> np.ndarray:
        """Return 1 for the places within reach, falling to 0 just beyond it."""
        if self.cells is None or not self.distance:
            return np.full(len(coords), float(self.distance is None))
        distances = _distances(self._tree, self.cells, _points(space, coords) / self.side)
        return np.interp(distances / max(self.distance / self.side, 1), FADE, (1, 0))

    def blend(self, space: Space, samples: Samples, plain: Outputs, placed: Outputs) -> np.ndarray:
        """Return the outputs of `placed` within reach, and those of `plain` beyond it."""
        weights = self.weights(space, samples.coords)
        if not weights.any():
            return plain(samples)
        outputs = placed(samples)
        if len(far := np.flatnonzero(weights < 1)):
            share = weights[far, None]
            outputs[far] = share * outputs[far] + (1 - share) * plain(samples.take(far))
        return outputs

    def state(self) -> State:
        """Return JSON values and arrays."""
        return asdict(self)

    @cached_property
    def _tree(self) -> KdTree:
        assert self.cells is not None
        return KdTree.unordered(self.cells)


def _farthest_gain(distances: np.ndarray, gains: np.ndarray, groups: np.ndarray) -> float:
    """Return how far validation rows lie, short of any that lose by over a standard error."""
    farthest = np.sort(pd.Series(distances).groupby(groups).max())[-WITNESSES:][0]
    _, step_of = np.unique(snapped(distances / (farthest or 1), COARSE), return_inverse=True)
    best = np.cumsum(np.bincount(step_of, gains)).argmax()
    beyond = np.bincount(groups, gains * (step_of > best))
    loses = beyond.sum() < -np.linalg.norm(beyond)
    return float(min(distances[step_of == best].max(), farthest) if loses else farthest)


def _spacing(points: np.ndarray) -> float:
    """Return the usual distance from a site to the next, or 1 if there is only one."""
    sites = np.unique(points[:: len(points) // MOST_CELLS + 1], axis=0)
    if len(sites) < 2:
        return 1.0
    probes = sites[:: len(sites) // 2000 + 1]
    others = sites[KdTree.unordered(sites).nearest(probes, 2)[:, 1]]
    return float(np.median(np.linalg.norm(others - probes, axis=1)))


def _distances(tree: KdTree, known: np.ndarray, sought: np.ndarray) -> np.ndarray:
    def to_nearest(part: np.ndarray) -> np.ndarray:
        return np.linalg.norm(known[tree.nearest(part, 1)[:, 0]] - part, axis=1)

    return np.concatenate(in_parallel(to_nearest, np.array_split(sought, len(sought) // CHUNK + 1)))


def _points(space: Space, coords: np.ndarray) -> np.ndarray:
    """Return (east, north, up) from the centre, so that the cells lie alike all over the globe."""
    return space.local(coords) - (0, 0, EARTH_RADIUS if space.geographic else 0)
