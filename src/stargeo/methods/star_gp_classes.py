"""STAR-GP for classification: the STAR tree's logits, plus a spatial field."""

from dataclasses import dataclass

import numpy as np

from stargeo.data.samples import Samples
from stargeo.gp.class_field import MOST_FITTING_VALUES, ClassField, Rows, cross_entropies
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.star_h import StarH
from stargeo.partition.blocks import halvings
from stargeo.partition.significance import block_test, blocks_by_side
from stargeo.partition.tree import Attempt, Tree

FIELD_ALPHA = 0.1  # Lenient: a needless field has weights near 0, and so costs little.


@dataclass
class StarGpClasses(TreeSettings, Method):
    """The field stays if it beats no field, and the tree if it beats one region with a field."""

    label = "STAR-GP"
    reports = StarH.reports

    def __post_init__(self) -> None:
        self.star_h = StarH(self.setup, **self.tree_settings())

    def fit(self, train: Samples, val: Samples) -> None:
        self.setup.fit_stage(self.star_h, train, val)
        most = MOST_FITTING_VALUES // self.setup.n_outputs
        chosen = np.random.default_rng(self.setup.seed).permutation(len(val))[:most]
        checks = val.take(np.sort(chosen))
        self._use_tree(len(self.star_h.tree.leaves) > 1)
        self.field, losses = self._fit_field(train, checks)
        if len(self.tree.leaves) > 1:
            side = self.tree.region_at(checks.coords) % 2 == 1
            field = self.field
            self._use_tree(False)
            self.field, unsplit = self._fit_field(train, checks)
            test = block_test(unsplit - losses, blocks_by_side(self._points(checks), side))
            if test.p < self.alpha:
                self._use_tree(True)
                self.field = field
            verdict = "regions kept" if test.p < self.alpha else "regions dropped"
            attempt = Attempt("all, with the field", verdict, len(train), **vars(test))
            attempt.loss_unsplit, attempt.loss_split = float(unsplit.mean()), float(losses.mean())
            self.tree.attempts.append(attempt)
        self._held_out = self.predict(val)
        if self.field:
            self.field = self.field.including(self._rows(val))

    def predict(self, samples: Samples) -> Prediction:
        regions = self.tree.region_at(samples.coords)
        rows = self._rows_in(regions, samples)
        logits = self.field.logits(rows) if self.field else rows.logits
        return Prediction(logits, partition=regions + 1)

    def held_out(self, val: Samples) -> Prediction:
        return self._held_out

    def stages(self) -> list[Method]:
        return [*self.star_h.stages(), self]

    def summary(self) -> State:
        return {"n_partitions": len(self.tree.leaves), "class_field": self.field is not None}

    def state(self) -> State:
        own = {"split": len(self.tree.leaves) > 1, "field": self.field and self.field.state()}
        return self.star_h.state() | own

    def restore(self, state: State) -> None:
        self.star_h.restore(state)
        self._use_tree(state["split"])
        self.field = state["field"] and ClassField.from_state(state["field"])

    def _use_tree(self, split: bool) -> None:
        grown = self.star_h.tree
        self.tree = grown if split else Tree.of_one(grown.cells, self.star_h.base.network)
        self.tree.attempts = grown.attempts

    def _fit_field(self, train: Samples, checks: Samples) -> tuple[ClassField | None, np.ndarray]:
        """Return the field if it helps, and the validation rows' losses either way."""
        rows = self._rows(checks)
        plain = cross_entropies(rows.logits, rows.labels)
        # Whole blocks make up each fold, so no row is scored by weights that its neighbours set.
        folds = halvings(rows.points, 6) % 2 == 1
        if min(folds.sum(), (~folds).sum()) < 5:
            return None, plain
        field, losses = ClassField.around(self._rows(train)).fit(rows, folds)
        test = block_test(plain - losses, blocks_by_side(rows.points, np.ones(len(plain), bool)))
        return (field, losses) if test.p < FIELD_ALPHA else (None, plain)

    def _rows(self, samples: Samples) -> Rows:
        return self._rows_in(self.tree.region_at(samples.coords), samples)

    def _rows_in(self, regions: np.ndarray, samples: Samples) -> Rows:
        logits = self.tree.outputs(samples.features, regions, self.setup.forward)
        return Rows(self._points(samples), samples.features, logits, samples.target)

    def _points(self, samples: Samples) -> np.ndarray:
        return self.setup.space.planar(samples.coords)
