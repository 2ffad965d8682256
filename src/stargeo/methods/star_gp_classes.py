"""STAR-GP for classification: the STAR tree's logits, plus a spatial field."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from stargeo.core.blocks import at_group_centres, halvings
from stargeo.core.samples import Samples
from stargeo.gp.class_field import MOST_FITTING_VALUES, ClassField, FieldRows
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.branching.tree import Attempt, RegionTree
from stargeo.methods.evidence import chance_of, gains
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.reach import Outputs, Reach
from stargeo.methods.star_h import StarH
from stargeo.partition.significance import block_test, blocks_by_side
from stargeo.training.losses import cross_entropies

FIELD_ALPHA = 0.1  # Lenient: a needless field has weights near 0, and so costs little.


@dataclass
class StarGpClasses(TreeSettings, Method):
    """The field stays if it beats no field, and the tree if it beats one region with a field."""

    label = "STAR-GP"

    def __post_init__(self) -> None:
        self.star_h = StarH(self.setup, **self.tree_settings())
        self.field: ClassField | None = None
        self.reach = Reach(0.0)  # of the field; the tree has its own

    def fit(self, train: Samples, val: Samples) -> None:
        self.setup.fit_stage(self.star_h, train, val)
        most = MOST_FITTING_VALUES // self.setup.n_outputs
        chosen = np.sort(np.random.default_rng(self.setup.seed).permutation(len(val))[:most])
        checks, unseen = val.take(chosen), self.star_h.base.unseen_outputs
        self._use_tree(len(self.star_h.tree.leaves) > 1)
        logits = self._fit_field(train, checks)
        if len(self.tree.leaves) > 1:
            logits = self._test_tree(train, checks, logits)
        # The rows that set the field's weights are scored under the weights of other blocks.
        self.unseen = self._predict(val, unseen)
        self.unseen.outputs[chosen] = logits
        if self.field:
            self.field = self.field.including(self._rows(val, unseen))
            self.reach = self.reach.around(self.setup.space, np.vstack([train.coords, val.coords]))

    def predict(self, samples: Samples) -> Prediction:
        return self._predict(samples, self.star_h.base.outputs)

    def stages(self) -> list[Method]:
        return [*self.star_h.stages(), self]

    def summary(self) -> State:
        reaches = {
            "reach": self.star_h.reach.distance if len(self.tree.leaves) > 1 else 0.0,
            "class_field_reach": self.reach.distance,
        }
        return {"n_partitions": len(self.tree.leaves), "class_field": bool(self.field)} | reaches

    def state(self) -> State:
        own = {"split": len(self.tree.leaves) > 1, "field": self.field and self.field.state()}
        return self.star_h.state() | own | {"field_reach": self.reach.state()}

    def restore(self, state: State) -> None:
        self.star_h.restore(state)
        self._use_tree(state["split"])
        self.field = state["field"] and ClassField.from_state(state["field"])
        self.reach = Reach(**state["field_reach"])

    def _use_tree(self, split: bool) -> None:
        grown = self.star_h.tree
        self.tree = grown if split else RegionTree.of_one(grown.cells, grown.root)
        self.tree.attempts = grown.attempts

    def _test_tree(self, train: Samples, checks: Samples, logits: np.ndarray) -> np.ndarray:
        """Keep the regions if they beat one region with a field. Return the winner's logits."""
        side, own = self.tree.region_at(checks.coords) % 2 == 1, (self.field, self.reach)
        self._use_tree(False)
        rival = self._fit_field(train, checks)
        unsplit, split = (cross_entropies(each, checks.target) for each in (rival, logits))
        blocks = blocks_by_side(self.setup.space.planar(checks.coords), side, checks.groups)
        test = block_test(unsplit - split, blocks)
        if is_kept := test.p < self.alpha:
            self._use_tree(True)
            self.field, self.reach = own
        verdict = "regions kept" if is_kept else "regions dropped"
        attempt = Attempt("all, with the field", verdict, len(train), **vars(test))
        attempt.loss_unsplit, attempt.loss_split = float(unsplit.mean()), float(split.mean())
        self.tree.attempts.append(attempt)
        return logits if is_kept else rival

    def _fit_field(self, train: Samples, checks: Samples) -> np.ndarray:
        """Keep a field if it helps, and return the validation rows' logits either way."""
        setup, unseen = self.setup, self.star_h.base.unseen_outputs
        self.field, self.reach, rows = None, Reach(0.0), self._rows(checks, unseen)
        # Whole blocks make up each fold, so no row is scored by weights that its neighbours set.
        folds = halvings(at_group_centres(rows.points, checks.groups), 6) % 2 == 1
        if min(folds.sum(), (~folds).sum()) < 5:
            return rows.logits
        field, logits = ClassField.around(self._rows(train, unseen)).fit(rows, folds)
        before, after = (cross_entropies(each, rows.labels) for each in (rows.logits, logits))
        if chance_of(setup, checks, before - after) < FIELD_ALPHA:
            gained = gains(setup, checks, rows.logits, logits)
            self.reach = Reach.validated(setup, train, checks, gained)
            self.field = field if self.reach.distance else None
        share = self.reach.weights(setup.space, checks.coords)[:, None].astype(np.float32)
        return rows.logits + share * (logits - rows.logits)

    def _predict(self, samples: Samples, base: Outputs) -> Prediction:
        def with_field(near: Samples) -> np.ndarray:
            rows = self._rows(near, base)
            return self.field.logits(rows) if self.field else rows.logits

        plain = partial(self._logits, base=base)
        logits = self.reach.blend(self.setup.space, samples, plain, with_field)
        return Prediction(logits, partition=self.tree.region_at(samples.coords) + 1)

    def _logits(self, samples: Samples, base: Outputs) -> np.ndarray:
        return self.star_h.outputs(samples, base) if len(self.tree.leaves) > 1 else base(samples)

    def _rows(self, samples: Samples, base: Outputs) -> FieldRows:
        points = self.setup.space.planar(samples.coords)
        return FieldRows(points, samples.features, self._logits(samples, base), samples.target)
