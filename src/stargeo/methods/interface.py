"""What every method is given, does and returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np
from torch import nn

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples, Task
from stargeo.core.space import Space
from stargeo.learners import Learner
from stargeo.learners.network import Network
from stargeo.likelihoods import Likelihood, likelihood_for
from stargeo.methods.prediction import Prediction
from stargeo.models.building import seeded
from stargeo.training import (
    Examples,
    History,
    TrainingSettings,
)

# Nested dicts and lists of JSON values and numpy arrays: all that a saved method may hold.
State = dict[str, Any]


@dataclass(frozen=True)
class Scaling:
    """How to get back to the user's units: original = standardised * scale + offset."""

    feature_names: list[str]  # of one step
    feature_offset: np.ndarray
    feature_scale: np.ndarray
    target_offset: float = 0.0
    target_scale: float = 1.0


@dataclass(frozen=True)
class OutOfFold:
    """Rows that a method predicted without their targets, and so can be scored on."""

    rows: np.ndarray  # ascending, in the training rows followed by the validation rows
    folds: np.ndarray  # of those rows, from 0
    distances: np.ndarray  # from each to the nearest label that its prediction could use


def _fit_now(method: "Method", train: Samples, val: Samples) -> None:
    method.fit(train, val)


@dataclass(frozen=True)
class Setup:
    """The problem's shape and the run's shared settings."""

    task: Task
    n_features: int  # of one step
    n_steps: int
    n_outputs: int  # the number of classes, or 1
    space: Space
    scaling: Scaling
    model: Callable[..., Learner | nn.Module]  # builds the configured one: see `new_learner`
    training: TrainingSettings
    seed: int
    polygons: list[bytes] | None = None  # as WKB: the user's own cells for STAR's regions
    # A run swaps this for one that reuses a stage which it, or its sweep, has already fitted.
    fit_stage: Callable[["Method", Samples, Samples], None] = _fit_now
    least_width: int = 0  # A network that is configured narrower is widened to this.

    @property
    def likelihood(self) -> Likelihood:
        """The family of the target."""
        return likelihood_for(self.task, self.n_outputs)

    def new_learner(self, number: int = 0, extra_features: int = 0) -> Learner:
        """Return the configured model, unfitted. How it starts depends on seed + number alone."""
        with seeded(self.seed + number):
            made = self.model(
                n_features=self.n_features + extra_features,
                n_steps=self.n_steps,
                n_outputs=self.n_outputs,
                likelihood=self.likelihood,
                seed=self.seed + number,
                **({"least_width": self.least_width} if self.least_width else {}),
            )
        return made if isinstance(made, Learner) else Network(made, self.training)

    def saved_learner(self, state: State, extra_features: int = 0) -> Learner:
        """Return the learner that gave `state`."""
        learner = self.new_learner(extra_features=extra_features)
        learner.restore(state)
        return learner

    def examples(self, samples: Samples) -> Examples:
        """Return all of the samples under the likelihood's loss."""
        loss = self.likelihood.loss(samples.target)
        return Examples(samples.features, loss, np.arange(len(samples)))


@dataclass
class Method(ABC):
    """A way to fit and predict. A subclass's dataclass fields are the keys of its YAML file."""

    label: ClassVar[str]  # its column in tables
    tasks: ClassVar[tuple[Task, ...]] = ("regression", "classification")
    needs_features: ClassVar[bool] = False  # True if location alone gives it nothing to learn
    # For your own method: the import paths of functions of (outcome, folder) that write its files.
    reports: ClassVar[tuple[str, ...]] = ()

    setup: Setup
    curves: dict[str, History] = field(default_factory=dict, init=False)
    # What `fit` said of its validation rows, if it then went on to learn from them.
    unseen: Prediction | None = field(default=None, init=False)
    # If `fit` held out rows of its own choice, every stage's `unseen` is of these instead.
    out_of_fold: OutOfFold | None = field(default=None, init=False)
    # The least and the greatest value that it may predict, in the user's units.
    bounds: tuple[float, float] = field(default=(-math.inf, math.inf), init=False)

    @abstractmethod
    def fit(self, train: Samples, val: Samples) -> None:
        """Learn from `train`, making choices on `val`. Test rows never get here."""

    @abstractmethod
    def predict(self, samples: Samples) -> Prediction:
        """Predict each row, whatever other rows come with it."""

    @abstractmethod
    def state(self) -> State:
        """Return all that `restore` needs."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Become the fitted method that gave `state`."""

    def stages(self) -> list["Method"]:
        """Return the fitted methods to score side by side, ending with this one."""
        return [self]

    def summary(self) -> State:
        """Return fitted facts for metrics.json, as JSON values in the user's units."""
        return {}

    def held_out(self, val: Samples) -> Prediction:
        """Predict the validation rows of `fit` without their own targets.

        A method that goes on to use those targets sets `unseen` or overrides this.
        """
        return self.unseen or self.predict(val)

    def adapt(self, train: Samples, val: Samples) -> None:
        """Move a fitted method to another region, given a few of its labels, or none."""
        raise StargeoError(
            f"{self.label} cannot be carried to another region: use base, star_m or maml"
        )

    def settings(self) -> dict[str, Any]:
        """Return the values of the method's config keys."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init and f.name != "setup"}
