"""The mean functions that a spatial effect can be added to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from stargeo.core.samples import Samples
from stargeo.learners import Learner
from stargeo.methods.base import Base
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.interface import Setup, State
from stargeo.methods.reach import Reach

SHARE_SD = 0.4  # of the prior on a committee's share, which centres on 1


class Mean(ABC):
    """A function of the features, without the trend, which belongs to the effect."""

    @abstractmethod
    def members(self, samples: Samples) -> np.ndarray:
        """Return one column of values or, for a committee, a column for each fold."""

    @abstractmethod
    def state(self) -> State:
        """Return JSON values and arrays, with a `kind` for `restore_mean`."""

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
    """Learners that each left one fold out. Each answers `level + share * (output - centre)`."""

    learners: list[Learner]
    centres: np.ndarray
    level: float
    share: float = 1.0

    def members(self, samples: Samples) -> np.ndarray:
        outputs = np.hstack([each.predict(samples.features) for each in self.learners])
        return self.level + self.share * (outputs - self.centres)

    def shrink(self, slope: float, variance: float) -> None:
        """Scale the answers by the slope of the target on the unseen ones, as far as known."""
        self.share = float(np.clip(1 + (slope - 1) / (1 + variance / SHARE_SD**2), 0, 1))

    def state(self) -> State:
        learners = [each.state() for each in self.learners]
        return vars(self) | {"kind": "committee", "learners": learners}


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
            return Committee(learners, state["centres"], state["level"], state["share"])
        case "regional" if tree:
            regions = RegionTree.from_state(tree, setup.space, setup.saved_learner(state["root"]))
            return Regional(regions, Reach(**state["reach"]))
    raise ValueError(f"a mean of kind {state['kind']!r} cannot be restored")
