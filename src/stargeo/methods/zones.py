"""Zones that are fixed before training, each with a learner of its own. SVANN and MAML use them."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from stargeo.core.samples import Samples
from stargeo.core.ties import nudged
from stargeo.core.warp import Warp
from stargeo.learners import Learner
from stargeo.methods.interface import Setup, State

MOST_CLUSTERED = 20_000  # rows; more would not move the centres


@dataclass
class Zones:
    """Each place belongs to the nearest centre."""

    setup: Setup
    centres: np.ndarray = field(default_factory=lambda: np.zeros((1, 2)))  # planar, and warped
    warp: Warp = field(default_factory=Warp)
    learners: dict[int, Learner] = field(default_factory=dict)  # of the zones that have one

    def make_quadrants(self, samples: Samples) -> None:
        """Cut the samples' bounding box, without its empty stretches, into four equal parts."""
        points = self._close_gaps(samples.coords)
        shares = np.array([[1, 1], [3, 1], [1, 3], [3, 3]]) / 4
        self.centres = np.unique(points.min(axis=0) + shares * np.ptp(points, axis=0), axis=0)

    def make_clusters(self, samples: Samples, count: int) -> None:
        """Cluster the samples' locations by k-means."""
        random = np.random.default_rng(self.setup.seed)
        rows = random.permutation(len(samples))[:MOST_CLUSTERED]
        points = self._close_gaps(samples.coords[rows])
        count = min(count, len(np.unique(points, axis=0)))
        with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
            self.centres, _ = kmeans2(points, count, 20, minit="++", seed=random)

    def rows(self, samples: Samples) -> list[np.ndarray]:
        """Return the rows in each zone."""
        points = self.warp(self.setup.space.planar(samples.coords))
        _, zone = KDTree(self.centres).query(nudged(points, np.ptp(self.centres, axis=0).max()))
        ends = np.cumsum(np.bincount(zone, minlength=len(self.centres)))
        return np.split(np.argsort(zone, kind="stable"), ends[:-1])

    def outputs(self, samples: Samples, default: Learner) -> np.ndarray:
        """Run each row through its zone's learner, or `default` where there is none."""
        outputs = np.empty((len(samples), self.setup.n_outputs), np.float32)
        for zone, rows in enumerate(self.rows(samples)):
            if len(rows):
                learner = self.learners.get(zone, default)
                outputs[rows] = learner.predict(samples.features, rows)
        return outputs

    def state(self) -> State:
        """Return all that `restore` needs."""
        learners = {str(zone): learner.state() for zone, learner in self.learners.items()}
        return {"centres": self.centres, "learners": learners} | vars(self.warp)

    def restore(self, state: State) -> None:
        """Undo `state`."""
        self.centres, self.warp = state["centres"], Warp(state["knots"])
        saved = state["learners"].items()
        self.learners = {int(zone): self.setup.saved_learner(each) for zone, each in saved}

    def _close_gaps(self, coords: np.ndarray) -> np.ndarray:
        self.warp = Warp.over(points := self.setup.space.planar(coords))
        return self.warp(points)
