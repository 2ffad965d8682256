"""STAR-GP's class field, over the members that see features alone."""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from stargeo.core.compiled import in_parallel
from stargeo.core.samples import Samples
from stargeo.gp.class_field import ClassField, FieldRows, fit_weights
from stargeo.methods.interface import State
from stargeo.methods.stacking.folds import PARTS, Fold, Plan, held_rows
from stargeo.methods.stacking.forecasts import LEAST_LOG_PROBABILITY
from stargeo.methods.stacking.member import Member

RIDGE = 20.0  # on the weights, which may have only a few dozen rows to go by


class Field(Member):
    """logits = the sources' weighted logits + the weighted tallies of the labels nearby."""

    label, place = "class field", "needs labels near"

    def seconds(self, rows: Samples, plan: Plan) -> float:
        return self.setup.n_outputs * (0.007 * len(plan.sizes) + 2e-5 * len(rows))

    def start(self, rows: Samples, plan: Plan) -> None:
        super().start(rows, plan)
        held = held_rows(plan.near)
        given = [source.held_out(plan.near)[np.argsort(held)] for source in self.sources]
        self._labelled, _ = self._rows(rows, given)
        logits, terms = map(np.concatenate, zip(*in_parallel(self._terms, plan.near), strict=True))
        parts, labels = plan.parts, rows.target[held]
        self.weights = fit_weights(terms, logits, labels, np.zeros(terms.shape[1]), RIDGE)

        def weighed_by_the_others(part: int) -> np.ndarray:
            others = parts != part
            weights = fit_weights(
                terms[others], logits[others], labels[others], self.weights, RIDGE
            )
            return np.where(others[:, None], 0, np.einsum("rtc,t->rc", terms, weights))

        logits += np.sum(in_parallel(weighed_by_the_others, range(PARTS)), axis=0)
        ends = np.cumsum([len(fold.held) for fold in plan.near])
        self._held = dict(
            zip((fold.number for fold in plan.near), np.split(logits, ends), strict=False)
        )

    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        return [
            logits + np.einsum("rtc,t->rc", terms, self.weights)
            for logits, terms in in_parallel(self._terms, folds)
        ]

    def finish(self) -> None:
        self.field = ClassField.around(self._labelled)

    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        rows, logits = self._rows(samples, given)
        on_sources, on_tallies = np.split(self.weights, [len(given)])
        with_field = replace(self.field, weights=on_tallies).logits(rows)
        return with_field + np.einsum("rsc,s->rc", logits, on_sources)

    def state(self) -> State:
        return {"field": self.field.state(), "weights": self.weights}

    def restore(self, state: State) -> None:
        self.field, self.weights = ClassField.from_state(state["field"]), state["weights"]

    def _rows(self, samples: Samples, given: list[np.ndarray]) -> tuple[FieldRows, np.ndarray]:
        """Return the rows under the sources' average, and (rows, sources, classes) of logits."""
        logits = log_softmax(np.stack(given, axis=1, dtype=np.float32), axis=2)
        logits = logits.clip(min=LEAST_LOG_PROBABILITY)
        points = self.setup.space.planar(samples.coords)
        return FieldRows(points, samples.features, logits.mean(axis=1), samples.target), logits

    def _terms(self, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """Return the held rows' average logits, and all that the weights multiply."""
        given = [source.held_out([fold]) for source in self.sources]
        rows, logits = self._rows(self.rows.take(fold.held), given)
        tallies = ClassField.around(self._labelled.take(fold.train)).tallies(rows)
        return rows.logits, np.concatenate([logits, tallies], axis=1)
