"""Forests of extra trees. Each fold grows its own, and together they are the final forest."""

import numpy as np

from stargeo.core.compiled import in_parallel, n_threads
from stargeo.core.samples import Samples
from stargeo.learners.ensemble import Ensemble
from stargeo.learners.extra_trees import MOST_ROWS_PER_TREE, extra_trees, n_candidates
from stargeo.learners.quantile_forest import LeafLabels, forest_quantiles
from stargeo.methods.interface import State
from stargeo.methods.stacking.columns import (
    held_columns,
    n_tree_columns,
    training_columns,
    tree_columns,
)
from stargeo.methods.stacking.folds import Fold, Plan
from stargeo.methods.stacking.member import Member, logits_of

TREES_PER_FOLD = 50
ROWS_PER_LEAF_SIZE = 6000  # Leaves grow with the rows, which bounds the saved size.
SPARE_SHARE = 0.01

Grown = tuple[Ensemble, LeafLabels | None]  # For values, the labels in each leaf are kept.


class PlainForest(Member):
    """It sees the features alone. For values it is a quantile forest."""

    label = "plain forest"
    leaf_size = 3

    def seconds(self, rows: Samples, plan: Plan) -> float:
        sizes = plan.sizes.clip(max=MOST_ROWS_PER_TREE)
        n_tried = n_candidates(int(sizes[0]), n_tree_columns(self), self.ground.has_classes)
        return TREES_PER_FOLD * np.sum(7e-4 + 1.3e-7 * sizes * (n_tried + 2))

    def start(self, rows: Samples, plan: Plan) -> None:
        super().start(rows, plan)
        self._kept: dict[int, Grown] = {}
        if self.place == "ignored" and not self.ground.has_classes:
            self.prior = 0.1  # For values it seldom adds to the forests that see place.

    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        def fit(fold: Fold) -> np.ndarray:
            grown = self._grow(fold, max(n_threads() // len(folds), 1))
            if self.plan.keeps_folds:
                self._kept[fold.number] = grown
            given = [source.held_out([fold]) for source in self.sources]
            return self._predict([grown], held_columns(self, fold), given)

        return in_parallel(fit, folds)

    def finish(self) -> None:
        if self.plan.keeps_folds:
            self.forests = [self._kept[fold.number] for fold in self.plan.near]
        else:
            self.forests = [self._grow(self.plan.whole, n_threads())]
        del self._kept

    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        return self._predict(self.forests, tree_columns(self, samples, given), given)

    def state(self) -> State:
        return {"forests": [[vars(trees), each and vars(each)] for trees, each in self.forests]}

    def restore(self, state: State) -> None:
        self.forests = [
            (Ensemble(**trees), each and LeafLabels(**each)) for trees, each in state["forests"]
        ]

    def _grow(self, fold: Fold, n_jobs: int) -> Grown:
        columns, target = training_columns(self, fold), self._target(fold)
        # Many classes need small leaves. Two, like values, are mostly told apart with noise.
        leaf_size = 1 if self.setup.n_outputs > 2 else self.leaf_size
        leaf_size = max(leaf_size, min(len(target), MOST_ROWS_PER_TREE) // ROWS_PER_LEAF_SIZE)
        seed = 100 * self.setup.seed + fold.number
        sizes = self.setup.n_outputs, TREES_PER_FOLD, leaf_size
        trees = extra_trees(columns, target, *sizes, seed, n_jobs)
        return (trees, None) if self.ground.has_classes else LeafLabels.of(trees, columns, target)

    def _target(self, fold: Fold) -> np.ndarray:
        return self.rows.target[fold.train]

    def _predict(
        self, forests: list[Grown], columns: np.ndarray, given: list[np.ndarray]
    ) -> np.ndarray:
        if not self.ground.has_classes:
            return forest_quantiles([(trees, each) for trees, each in forests if each], columns)
        votes = np.sum([trees.outputs(columns, self.setup.n_outputs) for trees, _ in forests], 0)
        return logits_of(votes / sum(len(trees.leaves) for trees, _ in forests), SPARE_SHARE)


class SpatialForest(PlainForest):
    """It also sees the coordinates and, for values, what its source predicts."""

    label, place = "spatial forest", "needs labels near"


class ResidualForest(SpatialForest):
    """It learns its source's standardised errors: where they are biased, wide or skewed."""

    label = "residual forest"
    leaf_size = 8

    def _target(self, fold: Fold) -> np.ndarray:
        mean, sd = self.sources[0].within(fold).T
        return ((self.rows.target[fold.train] - mean) / sd).astype(np.float32)

    def _predict(
        self, forests: list[Grown], columns: np.ndarray, given: list[np.ndarray]
    ) -> np.ndarray:
        return given[0][:, :1] + given[0][:, 1:] * super()._predict(forests, columns, given)
