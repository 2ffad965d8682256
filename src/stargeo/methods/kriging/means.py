"""The mean functions that a spatial effect can be added to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from stargeo.core.samples import Samples
from stargeo.learners import Learner
from stargeo.learners.least_squares import design
from stargeo.methods.base import Base
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.interface import Setup, State
from stargeo.methods.reach import Reach


class Mean(ABC):
    """A function of the features, without the trend, which belongs to the effect."""

    @abstractmethod
    def members(self, samples: Samples) -> np.ndarray:
        """Return one column of values or, for a committee, a column for each fold."""

    @abstractmethod
    def state(self) -> State:
        """Return JSON values and arrays, with a `kind` for `restore_mean`."""

    @property
    def linear_share(self) -> float:
        """The weight of the linear and log-linear means that are mixed with the learner."""
        return 0.0

    def at(self, samples: Samples) -> np.ndarray:
        """Return its value for each row."""
        return self.members(samples).mean(axis=1)

    def unseen(self, rows: Samples, folds: np.ndarray) -> np.ndarray:
        """Return its value for each row, from a committee's member that never saw the row."""
        members = self.members(rows)
        return members[np.arange(len(rows)), folds % members.shape[1]]


@dataclass
class PlainFit(Mean):
    """What `method=base` fits, or zero if there are no features."""

    base: Base | None

    def members(self, samples: Samples) -> np.ndarray:
        return self.base.outputs(samples) if self.base else np.zeros((len(samples), 1))

    def state(self) -> State:
        return {"kind": "plain"}


@dataclass
class Average(Mean):
    """The average of some learners."""

    learners: list[Learner]

    def members(self, samples: Samples) -> np.ndarray:
        return np.mean([each.predict(samples.features) for each in self.learners], axis=0)

    def state(self) -> State:
        return {"kind": "average", "learners": [each.state() for each in self.learners]}


@dataclass
class Committee(Mean):
    """Learners that each left one fold out. Each answers about its own centre."""

    learners: list[Learner]
    centres: np.ndarray

    def members(self, samples: Samples) -> np.ndarray:
        return np.hstack([each.predict(samples.features) for each in self.learners]) - self.centres

    def state(self) -> State:
        learners = [each.state() for each in self.learners]
        return {"kind": "committee", "learners": learners, "centres": self.centres}


@dataclass
class LinearFit(Mean):
    """A linear function of the features, or a committee of them."""

    coefficients: np.ndarray  # (1 + columns, members), with the intercepts first

    def members(self, samples: Samples) -> np.ndarray:
        return np.einsum("rc,cm->rm", design(samples), self.coefficients)

    def state(self) -> State:
        return {"kind": "linear", "coefficients": self.coefficients}


@dataclass
class LogLinearFit(LinearFit):
    """The exponential of a linear function, for features that multiply an amount."""

    most: float  # of the linear function, lest an extreme feature give a vast amount
    centre: float

    def members(self, samples: Samples) -> np.ndarray:
        return np.exp(np.minimum(super().members(samples), self.most)) - self.centre

    def state(self) -> State:
        return vars(self) | {"kind": "log-linear"}


@dataclass
class Mixture(Mean):
    """A level, plus a share of each part. The learner's part comes first, then its rivals'."""

    parts: list[Mean]
    shares: np.ndarray
    level: float

    @property
    def linear_share(self) -> float:
        return float(self.shares[1:].sum())

    def members(self, samples: Samples) -> np.ndarray:
        return self.level + self.shares @ np.stack([p.members(samples) for p in self.parts], axis=1)

    def state(self) -> State:
        return vars(self) | {"kind": "mixture", "parts": [part.state() for part in self.parts]}


@dataclass
class Regional(Mean):
    """Each region's branch within reach of the labels, and the tree's root beyond."""

    tree: RegionTree
    reach: Reach

    def members(self, samples: Samples) -> np.ndarray:
        space = self.tree.cells.space
        return self.reach.blend(space, samples, self.root_outputs, self.tree.outputs)

    def root_outputs(self, samples: Samples) -> np.ndarray:
        """Return the outputs of the learner for the whole area."""
        return self.tree.root.predict(samples.features)

    def state(self) -> State:
        return {"kind": "regional", "root": self.tree.root.state(), "reach": self.reach.state()}


def restore_mean(state: State, setup: Setup, base: Base | None, tree: State | None = None) -> Mean:
    """Undo `Mean.state`. The base learner and the tree are saved by the method that owns them."""
    learners = [setup.saved_learner(each) for each in state.get("learners", [])]
    match state["kind"]:
        case "plain":
            return PlainFit(base)
        case "average":
            return Average(learners)
        case "committee":
            return Committee(learners, state["centres"])
        case "linear":
            return LinearFit(state["coefficients"])
        case "log-linear":
            return LogLinearFit(state["coefficients"], state["most"], state["centre"])
        case "mixture":
            parts = [restore_mean(part, setup, base) for part in state["parts"]]
            return Mixture(parts, state["shares"], state["level"])
        case "regional" if tree:
            regions = RegionTree.from_state(tree, setup.space, setup.saved_learner(state["root"]))
            return Regional(regions, Reach(**state["reach"]))
    raise ValueError(f"a mean of kind {state['kind']!r} cannot be restored")
