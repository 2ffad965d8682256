"""One learner for the whole area."""

from dataclasses import dataclass, replace

import numpy as np

from stargeo.core.samples import Samples
from stargeo.learners import Learner, Lesson, teach
from stargeo.methods.evidence import has_few_polygons, stops_clearly_better
from stargeo.methods.interface import Method, Prediction, State
from stargeo.training import History


@dataclass
class Base(Method):
    """The configured model, trained on all rows alike."""

    label = "base"
    needs_features = True

    def __post_init__(self) -> None:
        self.learner = self.setup.new_learner()  # It never learns from validation rows.
        self.refitted: Learner | None = None  # With few polygons, it learns from all of them.
        self.epochs_run = 0.0

    @property
    def final(self) -> Learner:
        """The learner that predicts."""
        return self.refitted or self.learner

    def fit(self, train: Samples, val: Samples) -> None:
        self._train(train, val, fine_tunes=False)
        if has_few_polygons(self.setup, train, val):
            steady, curve = self._fit_without_stopping(train)
            outputs = (learner.predict(val.features) for learner in (self.learner, steady))
            if not stops_clearly_better(self.setup, val, *outputs):
                self.learner, self.curves[self.label] = steady, replace(curve, val_loss=[])
                self.refitted, _ = self._fit_without_stopping(train.join(val))
                self.epochs_run = max(curve.epoch, default=0)

    def adapt(self, train: Samples, val: Samples) -> None:
        self.learner, self.refitted = self.final, None
        if len(train):
            self._train(train, val, fine_tunes=True)

    def outputs(self, samples: Samples) -> np.ndarray:
        """Return the final learner's outputs."""
        return self.final.predict(samples.features)

    def unseen_outputs(self, val: Samples) -> np.ndarray:
        """Return the outputs of the learner that did not learn from these rows."""
        return self.learner.predict(val.features)

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(self.outputs(samples))

    def held_out(self, val: Samples) -> Prediction:
        return Prediction(self.unseen_outputs(val))

    def state(self) -> State:
        refitted = self.refitted and self.refitted.state()
        return {
            "learner": self.learner.state(),
            "refitted": refitted,
            "epochs_run": self.epochs_run,
        }

    def restore(self, state: State) -> None:
        self.learner.restore(state["learner"])
        self.refitted = state["refitted"] and self.setup.saved_learner(state["refitted"])
        self.epochs_run = state["epochs_run"]

    def _train(self, train: Samples, val: Samples, fine_tunes: bool) -> None:
        setup = self.setup
        examples = setup.examples(train), setup.examples(val)
        lesson = Lesson(self.learner, *examples, setup.seed, fine_tunes)
        [self.curves[self.label]] = teach([lesson], setup.training, self.label)
        self.epochs_run = max(self.curves[self.label].epoch, default=0)

    def _fit_without_stopping(self, rows: Samples) -> tuple[Learner, History]:
        setup, learner = self.setup, self.setup.new_learner()
        settings = learner.without_stopping(setup.training, len(rows), rows.n_groups)
        lesson = Lesson(learner, setup.examples(rows), None, setup.seed)
        [curve] = teach([lesson], settings, self.label)
        return learner, curve
