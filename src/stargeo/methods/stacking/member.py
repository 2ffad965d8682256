"""What a stack asks of each of its members."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from stargeo.core.samples import Samples
from stargeo.core.ties import snapped
from stargeo.methods.interface import Setup, State
from stargeo.methods.stacking.folds import Fold, Plan

WIDTHS = {0: 0, 50_000: 64, 10_000_000: 128}  # the least, from this many groups times outputs on

# How a member uses location. One that "fades" falls back by itself on the features, far away.
Place = Literal["ignored", "fades", "needs labels near"]


@dataclass(frozen=True)
class Ground:
    """What all members of a stack share. Its points lie in a box of side 1, whatever the unit."""

    setup: Setup
    origin: np.ndarray
    extent: float
    n_groups: int
    star_gp: dict[str, Any]  # the keys of that member

    @classmethod
    def of(cls, setup: Setup, rows: Samples, star_gp: dict[str, Any]) -> Self:
        """Return the ground of some labelled rows."""
        local = setup.space.local(rows.coords)
        frame = local.mean(axis=0), float(np.ptp(local, axis=0).max()) or 1.0
        return cls(_widened(setup, rows.n_groups), *frame, rows.n_groups, star_gp)

    def state(self) -> State:
        """Return JSON values and arrays."""
        return vars(self) | {"setup": {"least_width": self.setup.least_width}}

    @classmethod
    def from_state(cls, setup: Setup, state: State) -> Self:
        """Undo `state`."""
        return replace(cls(**state), setup=replace(setup, **state["setup"]))

    @property
    def has_classes(self) -> bool:
        return self.setup.task == "classification"

    @property
    def n_columns(self) -> int:
        return self.setup.n_features * self.setup.n_steps

    def points(self, samples: Samples) -> np.ndarray:
        """Return (east, north, up)."""
        return snapped((self.setup.space.local(samples.coords) - self.origin) / self.extent)


class Member(ABC):
    """A model that predicts held-out folds, and then new rows.

    Its outputs have a row for each row. For classes they are logits. For values they are on the
    warped scale, and hold a mean, or a mean and an sd, or the quantiles of `core.quantiles`.
    """

    label: str
    place: Place = "ignored"
    prior = 1.0  # its weight before any evidence, relative to the others'
    is_slow: ClassVar[bool] = False  # Then it must earn a weight on one fold, to be given the rest.
    goes_far: ClassVar[bool] = True  # False if it is too slow to predict the far folds at all

    def __init__(self, ground: Ground, sources: "Sequence[Member]" = ()) -> None:
        self.ground, self.setup = ground, ground.setup
        self.sources = sources  # members whose outputs it learns from
        self._held: dict[int, np.ndarray] = {}  # its outputs for each fold, by the fold's number

    def start(self, rows: Samples, plan: Plan) -> None:
        """Take the labelled rows, and do the work that all folds share."""
        self.rows, self.plan = rows, plan

    def held_out(self, folds: list[Fold]) -> np.ndarray:
        """Return the outputs for the folds' `held_rows`. No fold is fitted twice."""
        if new := [fold for fold in folds if fold.number not in self._held]:
            self._held.update(zip((fold.number for fold in new), self.fit_folds(new), strict=True))
        return np.concatenate([self._held[fold.number] for fold in folds])

    def within(self, fold: Fold) -> np.ndarray:
        """Return the outputs for each of a fold's training rows, from its other training groups.

        Another member can learn from these, as they owe nothing to the labels that are held out.
        """
        raise NotImplementedError(f"{self.label} cannot be learnt from")

    def forget(self) -> None:
        """Free what only the folds needed."""
        self._held.clear()
        del self.rows, self.plan

    @abstractmethod
    def seconds(self, rows: Samples, plan: Plan) -> float:
        """Estimate the time of all its fits on one core, from the sizes alone."""

    @abstractmethod
    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        """Learn from each fold's training rows, and return the outputs for its held rows."""

    @abstractmethod
    def finish(self) -> None:
        """Become the final model, which draws on every label."""

    @abstractmethod
    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        """Return the final model's outputs, `given` those of its sources."""

    @abstractmethod
    def state(self) -> State:
        """Return JSON values and arrays."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Become the final model that gave `state`."""


def logits_of(shares: np.ndarray, spare: float) -> np.ndarray:
    """Return the logits of estimated class shares. `spare` is dealt out, so that none is 0."""
    return np.log(np.maximum(shares, 0) + spare / shares.shape[1])


def _widened(setup: Setup, n_groups: int) -> Setup:
    if setup.n_steps > 1:  # A recurrent network would pay for its width at every step.
        return setup
    width = max(width for least, width in WIDTHS.items() if n_groups * setup.n_outputs >= least)
    return replace(setup, least_width=width)
