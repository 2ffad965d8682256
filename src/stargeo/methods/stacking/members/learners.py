"""Linear models, boosted trees and networks: a learner for each fold, and then their average."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, logsumexp

from stargeo.core.samples import Samples
from stargeo.gp.folds import deal
from stargeo.learners import Learner, Lesson, teach
from stargeo.learners.linear import Linear
from stargeo.learners.network import Network
from stargeo.learners.trees import Trees
from stargeo.methods.evidence import AMPLE_GROUPS, copies_labels
from stargeo.methods.interface import State
from stargeo.methods.stacking.columns import (
    held_columns,
    n_tree_columns,
    training_columns,
    tree_columns,
)
from stargeo.methods.stacking.folds import Fold, Plan
from stargeo.methods.stacking.member import Ground, Member
from stargeo.training import Examples, TrainingSettings

STOPPING_PARTS = 8  # One of this many parts of a fold's training rows tells its learner to stop.
PRIOR_ON_POLYGONS = 3.0
USUAL_WIDTH = 32
LEARNING_RATE, USUAL_ROUNDS = 0.06, 150  # of boosting


class Learners(Member):
    """If the folds' learners lack some labels between them, one more learns from them all."""

    stops_early = True

    @abstractmethod
    def new_learner(self, number: int) -> Learner:
        """Return an unfitted learner."""

    def start(self, rows: Samples, plan: Plan) -> None:
        super().start(rows, plan)
        self._fitted: dict[int, Learner] = {}
        self._epochs: list[float] = []
        # One odd polygon among a few would stop a classifier before it has learnt the classes.
        few = rows.n_groups < STOPPING_PARTS * AMPLE_GROUPS
        self._is_steady = self.ground.has_classes and few and copies_labels(rows)

    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        stops = self.stops_early and not self._is_steady
        lessons = [self._lesson(fold, stops) for fold in folds]
        for curve in teach(lessons, self._settings(lessons[0], folds[0]), self.label):
            if curve.val_loss:
                self._epochs.append(curve.epoch[np.argmin(curve.val_loss)])
        self._fitted |= {f.number: each.learner for f, each in zip(folds, lessons, strict=True)}
        return [self._fitted[fold.number].predict(self._held_features(fold)) for fold in folds]

    def finish(self) -> None:
        if self.plan.keeps_folds and self.stops_early:
            self.learners = [self._fitted[fold.number] for fold in self.plan.near]
            return
        lesson = self._lesson(self.plan.whole, stops=False)
        settings = self._settings(lesson, self.plan.whole)
        if self._epochs:
            settings = replace(settings, epochs=math.ceil(np.mean(self._epochs)), patience=0)
        teach([lesson], settings, self.label)
        self.learners = [lesson.learner]

    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        features = self._features(samples, given)
        outputs = np.stack([learner.predict(features) for learner in self.learners])
        if not self.ground.has_classes:
            return outputs.mean(axis=0)
        # Probabilities are averaged, or one learner that lacked a rare class would veto it.
        return logsumexp(log_softmax(outputs, axis=2), axis=0)

    def state(self) -> State:
        return {"learners": [learner.state() for learner in self.learners]}

    def restore(self, state: State) -> None:
        self.learners = [self.new_learner(0) for _ in state["learners"]]
        for learner, saved in zip(self.learners, state["learners"], strict=True):
            learner.restore(saved)

    def _lesson(self, fold: Fold, stops: bool) -> Lesson:
        rows, number = fold.train, fold.number
        train = self.rows.take(rows)
        loss = self.setup.likelihood.loss(train.target)
        every = Examples(self._training_features(fold), loss, np.arange(len(rows)))
        learner, seed = self.new_learner(number), self.setup.seed + number
        if not stops:
            return Lesson(learner, every, None, seed)
        stopping = stopping_rows(self.ground, train, number)
        learn, stop = (replace(every, rows=np.flatnonzero(mask)) for mask in (~stopping, stopping))
        return Lesson(learner, learn, stop, seed)

    def _settings(self, lesson: Lesson, fold: Fold) -> TrainingSettings:
        if not self._is_steady:
            return self.setup.training
        sizes = len(fold.train), self.rows.take(fold.train).n_groups
        return lesson.learner.without_stopping(self.setup.training, *sizes)

    def _features(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        return samples.features

    def _training_features(self, fold: Fold) -> np.ndarray:
        return self.rows.features[fold.train]

    def _held_features(self, fold: Fold) -> np.ndarray:
        return self.rows.features[fold.held]


class LinearModel(Learners):
    """Ridge or logistic regression."""

    label, prior, stops_early = "linear", 0.2, False

    def seconds(self, rows: Samples, plan: Plan) -> float:
        n_rows, n_columns = plan.sizes, self.ground.n_columns
        solving = 2e-10 * n_columns**2 * (n_rows + 10 * n_columns)
        climbing = n_rows * self.setup.n_outputs * (2e-6 + 1e-8 * n_columns)
        return np.sum(solving + climbing * self.ground.has_classes)

    def new_learner(self, number: int) -> Learner:
        return Linear(self.setup.n_features, self.setup.n_steps, self.setup.likelihood)


class Networks(Learners):
    """The configured model, which is a network unless the user chose otherwise."""

    label, prior, is_slow = "networks", 0.5, True

    def __init__(self, ground: Ground, sources: Sequence[Member] = ()) -> None:
        super().__init__(ground, sources)
        if not isinstance(self.new_learner(0), Network):
            self.label = "chosen model"

    def start(self, rows: Samples, plan: Plan) -> None:
        super().start(rows, plan)
        if self._is_steady:  # Smooth borders between classes carry best to other polygons.
            self.prior = PRIOR_ON_POLYGONS

    def seconds(self, rows: Samples, plan: Plan) -> float:
        return sum(network_seconds(self.ground, size) for size in plan.sizes)

    def new_learner(self, number: int) -> Learner:
        return self.setup.new_learner(number)


class BoostedTrees(Learners):
    """LightGBM, on the columns of the spatial forest."""

    label, place = "boosted trees", "needs labels near"
    prior, is_slow = 0.4, True

    def seconds(self, rows: Samples, plan: Plan) -> float:
        n_columns, n_leaves = n_tree_columns(self), _n_leaves(self.ground.n_groups)
        trees = 1.5e-4 + 3e-7 * n_leaves * n_columns + plan.sizes * (6e-8 + 2e-9 * n_columns)
        return USUAL_ROUNDS * self.setup.n_outputs * trees.sum()

    def new_learner(self, number: int) -> Learner:
        return Trees(_n_leaves(self.ground.n_groups), LEARNING_RATE, self.setup.likelihood)

    def _features(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        return tree_columns(self, samples, given)

    def _training_features(self, fold: Fold) -> np.ndarray:
        return training_columns(self, fold)

    def _held_features(self, fold: Fold) -> np.ndarray:
        return held_columns(self, fold)


def stopping_rows(ground: Ground, train: Samples, number: int) -> np.ndarray:
    """Mark the training rows that a learner stops by. Each fold's `number` marks others."""
    groups = train.groups if train.n_groups >= STOPPING_PARTS else None
    parts = deal(ground.points(train), groups, STOPPING_PARTS, in_blocks=False)
    return parts == number % (parts.max() + 1)


def network_seconds(ground: Ground, n_rows: float) -> float:
    """Estimate one fit of a network. The schedule grows with the root of the rows and the cost."""
    width = max(ground.setup.least_width, USUAL_WIDTH)
    return 3e-5 * math.sqrt(n_rows * max(width * (ground.n_columns + 3 * width), 10_000))


def _n_leaves(n_rows: int) -> int:
    return int(np.clip(math.sqrt(n_rows) / 3, 4, 63))
