"""STAR-H (Xie et al. 2021): a hierarchy of regions, each with its own branch of the learner."""

from dataclasses import dataclass

import numpy as np

from stargeo.core.samples import Samples
from stargeo.methods.base import Base
from stargeo.methods.branching.growth import Grower, gather_evidence, make_cells
from stargeo.methods.branching.refine import grow_and_refine
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.branching.tree import RegionTree
from stargeo.methods.evidence import gains
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.reach import Outputs, Reach


@dataclass
class StarH(TreeSettings, Method):
    """Each row is predicted by the branch of the region where it lies, if labels lie near."""

    label = "STAR-H"
    needs_features = True

    def __post_init__(self) -> None:
        self.base = Base(self.setup)

    def fit(self, train: Samples, val: Samples) -> None:
        setup = self.setup
        setup.fit_stage(self.base, train, val)
        cells = make_cells(setup, self, train.coords)
        self.tree = RegionTree.of_one(cells, self.base.learner)
        rows = gather_evidence(cells, train, val, setup.seed)
        grow_and_refine(Grower(setup, self, self.tree, rows, self.base.epochs_run))
        self.reach = Reach(0.0)
        if len(self.tree.leaves) > 1:
            gained = gains(setup, val, self.base.unseen_outputs(val), self.tree.outputs(val))
            self.reach = Reach.validated(setup, train, val, gained, tested=True)

    def outputs(self, samples: Samples, plain: Outputs) -> np.ndarray:
        """Return the branches' outputs within their reach, and those of `plain` elsewhere."""
        return self.reach.blend(self.setup.space, samples, plain, self.tree.outputs)

    def predict(self, samples: Samples) -> Prediction:
        regions = self.tree.region_at(samples.coords)
        return Prediction(self.outputs(samples, self.base.outputs), partition=regions + 1)

    def held_out(self, val: Samples) -> Prediction:
        regions = self.tree.region_at(val.coords)
        return Prediction(self.outputs(val, self.base.unseen_outputs), partition=regions + 1)

    def stages(self) -> list[Method]:
        return [self.base, self]

    def summary(self) -> State:
        return {"n_partitions": len(self.tree.leaves), "reach": self.reach.distance}

    def state(self) -> State:
        return {"tree": self.tree.state(), "base": self.base.state(), "reach": self.reach.state()}

    def restore(self, state: State) -> None:
        self.base.restore(state["base"])
        self.tree = RegionTree.from_state(state["tree"], self.setup.space, self.base.learner)
        self.reach = Reach(**state["reach"])
