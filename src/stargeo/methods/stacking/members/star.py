"""STAR-GP as a member. For values it is NN-GLS unless it finds regions."""

import math
from typing import Any

import numpy as np

from stargeo.core.samples import Samples
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.prediction import SD
from stargeo.methods.stacking.folds import Fold, Plan
from stargeo.methods.stacking.member import Member
from stargeo.methods.stacking.members.learners import network_seconds, stopping_rows
from stargeo.methods.star_gp import star_gp


class StarGp(Member):
    """It makes its own choices on validation rows, and then draws on those rows too."""

    label, place = "STAR-GP", "fades"
    is_slow, goes_far = True, False

    def seconds(self, rows: Samples, plan: Plan) -> float:
        one = 1 + 0.02 * math.sqrt(len(rows)) + 3 * network_seconds(self.ground, len(rows))
        return one * (len(plan.near) + plan.cross_fits)

    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        if self.plan.cross_fits:
            return [_outputs(self._fitted(f).predict(self.rows.take(f.held))) for f in folds]
        train, val = self.rows.take(folds[0].train), self.rows.take(folds[0].held)
        self.method = self._new_method()
        self.setup.fit_stage(self.method, train, val)
        outputs = _outputs(self.method.held_out(val))
        self.method.unseen = None  # The stack keeps its own.
        return [outputs]

    def finish(self) -> None:
        if self.plan.cross_fits:
            self.method = self._fitted(self.plan.whole)

    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        return _outputs(self.method.predict(samples))

    def state(self) -> State:
        return self.method.state()

    def restore(self, state: State) -> None:
        self.method = self._new_method()
        self.method.restore(state)

    def _new_method(self, **changes: Any) -> Method:
        return star_gp(self.setup, **self.ground.star_gp | changes)

    def _fitted(self, fold: Fold) -> Method:
        # Averaging several refits gains little and takes most of the time, so folds do without.
        method = self._new_method(refits=1) if len(fold.held) else self._new_method()
        rows = self.rows.take(fold.train)
        validates = stopping_rows(self.ground, rows, fold.number)
        self.setup.fit_stage(method, rows.take(~validates), rows.take(validates))
        return method


def _outputs(prediction: Prediction) -> np.ndarray:
    sd = prediction.layers.get(SD)
    return prediction.outputs if sd is None else np.column_stack([prediction.outputs, sd])
