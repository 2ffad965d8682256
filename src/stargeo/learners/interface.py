"""What a method may ask of a learner: fit, predict, branch and state."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stargeo.training import Examples, History, TrainingSettings


@dataclass(frozen=True)
class Lesson:
    """What one learner is to learn from. It ends in the state that did best on `val`, if given."""

    learner: "Learner"
    train: Examples
    val: Examples | None
    seed: int
    fine_tunes: bool = False  # It has learnt before, and stays as it is unless it can do better.


class Learner(ABC):
    """A function from features to outputs, which is fitted in place.

    `settings.epochs` counts the learner's own unit of work, such as a round of boosting, and so
    does `History.epoch`. A `patience` of 0 never stops early.
    """

    fits_differ: ClassVar[bool] = True  # by seed, enough for an average of several to be better
    starts_anew: ClassVar[bool] = False  # at every fit, so a new one does no better than a branch
    overfits: ClassVar[bool] = False  # so that its training residuals would hide the nugget

    @classmethod
    @abstractmethod
    def fit(
        cls, lessons: Sequence[Lesson], settings: TrainingSettings, label: str
    ) -> list[History]:
        """Fit independent learners of this kind, side by side. A lesson may have no rows."""

    @abstractmethod
    def predict(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return float32 (rows, outputs), for all rows or the chosen ones."""

    @abstractmethod
    def branch(self, n_shared: int = 0) -> Self:
        """Return a copy to fit further. Its first `n_shared` layers stay this one's, and fixed."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Become the learner that gave `state`."""

    def shared_layers(self, share: float) -> int:
        """Return how many layers a branch shares, if it copies `share` of them."""
        return 0

    def cut(self, n_shared: int) -> "tuple[Learner | None, Learner]":
        """Return the first layers as a learner, if they can run alone, and one for the rest."""
        return None, self

    @classmethod
    def predict_branches(cls, branches: Sequence[Self], features: np.ndarray) -> np.ndarray:
        """Return (rows, branches, outputs)."""
        return np.stack([branch.predict(features) for branch in branches], axis=1)

    def without_stopping(
        self, settings: TrainingSettings, n_rows: int, n_groups: int
    ) -> TrainingSettings:
        """Return the settings for a fit on too few groups of rows to stop by."""
        return replace(settings, patience=0)

    def for_restart(
        self, settings: TrainingSettings, n_rows: int, rate: float, decay: float
    ) -> TrainingSettings:
        """Return the settings with which NN-GLS fits a new learner under the GLS loss."""
        return settings


def teach(lessons: Sequence[Lesson], settings: TrainingSettings, label: str) -> list[History]:
    """Fit learners of one kind. `label` names the progress bar."""
    return type(lessons[0].learner).fit(lessons, settings, label) if lessons else []
