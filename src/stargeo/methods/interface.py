"""What every method is given, does and returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np
from torch import nn

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples, Task
from stargeo.core.space import Space
from stargeo.likelihoods import Likelihood, likelihood_for
from stargeo.methods.prediction import Prediction
from stargeo.models.building import seeded
from stargeo.training import (
    CrossEntropy,
    Examples,
    History,
    SquaredError,
    TrainingSettings,
    forward,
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
    model: Callable[[int, int, int], nn.Module]  # (n_features, n_steps, n_outputs) -> a network
    training: TrainingSettings
    seed: int
    polygons: list[bytes] | None = None  # as WKB: the user's own cells for STAR's regions
    # A run swaps this for one that reuses a stage which it, or its sweep, has already fitted.
    fit_stage: Callable[["Method", Samples, Samples], None] = _fit_now

    @property
    def likelihood(self) -> Likelihood:
        """The family of the target."""
        return likelihood_for(self.task, self.n_outputs)

    def new_network(self, extra_features: int = 0) -> nn.Module:
        """Return the configured model, with initial weights that depend on the seed alone."""
        with seeded(self.seed):
            return self.model(self.n_features + extra_features, self.n_steps, self.n_outputs)

    def forward(
        self, network: nn.Module, features: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a network's outputs, on the run's engine and device."""
        return forward(network, features, self.training, rows)

    def loss(self, target: np.ndarray) -> CrossEntropy | SquaredError:
        """Return the task's plain loss."""
        return CrossEntropy(target) if self.task == "classification" else SquaredError(target)

    def examples(self, samples: Samples) -> Examples:
        """Return all of the samples under the task's plain loss."""
        return Examples(samples.features, self.loss(samples.target), np.arange(len(samples)))


@dataclass
class Method(ABC):
    """A way to fit and predict. A subclass's dataclass fields are the keys of its YAML file."""

    label: ClassVar[str]  # its column in tables
    tasks: ClassVar[tuple[Task, ...]] = ("regression", "classification")
    needs_features: ClassVar[bool] = False  # True if location alone gives it nothing to learn
    # Functions of (outcome, folder) that write the method's own files, named so as not to import.
    reports: ClassVar[tuple[str, ...]] = ()

    setup: Setup
    curves: dict[str, History] = field(default_factory=dict, init=False)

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

        A method that goes on to use those targets, as kriging does, must override this.
        """
        return self.predict(val)

    def adapt(self, train: Samples, val: Samples) -> None:
        """Move a fitted method to another region, given a few of its labels, or none."""
        raise StargeoError(
            f"{self.label} cannot be carried to another region: use base, star_m or maml"
        )

    def settings(self) -> dict[str, Any]:
        """Return the values of the method's config keys."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init and f.name != "setup"}
