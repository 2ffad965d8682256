"""Copying the nearest label: the baseline that shows how much a score owes to closeness alone."""

import numpy as np

from stargeo.core.compiled import in_parallel
from stargeo.core.samples import Samples
from stargeo.gp.neighbours import CHUNK, KdTree
from stargeo.methods.interface import State
from stargeo.methods.stacking.folds import Fold, Plan
from stargeo.methods.stacking.member import Member


class NearestLabel(Member):
    """It also tells the stack how far each row lies from a label."""

    label, place = "nearest label", "needs labels near"
    prior = 0.1

    def seconds(self, rows: Samples, plan: Plan) -> float:
        return 2e-6 * len(rows)

    def start(self, rows: Samples, plan: Plan) -> None:
        super().start(rows, plan)
        self._points = self.ground.points(rows)
        self._found: dict[int, np.ndarray] = {}

    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        return [self._copies(self.rows.target[self._nearest_in(fold)]) for fold in folds]

    def held_distances(self, fold: Fold) -> np.ndarray:
        """Return how far each held row lies from the fold's training rows."""
        return np.linalg.norm(
            self._points[self._nearest_in(fold)] - self._points[fold.held], axis=1
        )

    def finish(self) -> None:
        self.restore({"points": self._points, "labels": self.rows.target})

    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        return self._copies(self.labels[_nearest(self._tree, self.ground.points(samples))])

    def distances(self, samples: Samples) -> np.ndarray:
        """Return how far new rows lie from the nearest label."""
        points = self.ground.points(samples)
        return np.linalg.norm(self._points[_nearest(self._tree, points)] - points, axis=1)

    def state(self) -> State:
        return {"points": self._points, "labels": self.labels}

    def restore(self, state: State) -> None:
        self._points, self.labels = state["points"], state["labels"]
        self._tree = KdTree.unordered(self._points)

    def _nearest_in(self, fold: Fold) -> np.ndarray:
        if fold.number not in self._found:
            tree = KdTree.unordered(self._points[fold.train])
            self._found[fold.number] = fold.train[_nearest(tree, self._points[fold.held])]
        return self._found[fold.number]

    def _copies(self, labels: np.ndarray) -> np.ndarray:
        if self.ground.has_classes:
            return np.eye(self.setup.n_outputs, dtype=np.float32)[labels]
        return labels[:, None]


def _nearest(tree: KdTree, points: np.ndarray) -> np.ndarray:
    parts = np.array_split(points, len(points) // CHUNK + 1)
    return np.concatenate(in_parallel(lambda part: tree.nearest(part, 1)[:, 0], parts))
