"""STAR-H (Xie et al. 2021): a hierarchy of regions, each with its own branch of the network."""

from dataclasses import dataclass

from stargeo.data.samples import Samples
from stargeo.methods.base import Base
from stargeo.methods.branching.growth import Grower, gather_evidence, make_cells
from stargeo.methods.branching.mending import grow_and_mend
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.interface import Method, Prediction, State
from stargeo.partition.tree import Tree


@dataclass
class StarH(TreeSettings, Method):
    """Each row is predicted by the branch of the region where it lies."""

    label = "STAR-H"
    reports = ("stargeo.reporting.partitions.write",)

    def __post_init__(self) -> None:
        self.base = Base(self.setup)

    def fit(self, train: Samples, val: Samples) -> None:
        setup = self.setup
        setup.fit_stage(self.base, train, val)
        cells = make_cells(setup, self, train.coords)
        self.tree = Tree.of_one(cells, self.base.network)
        rows = gather_evidence(cells, train, val, setup.seed)
        grow_and_mend(Grower(setup, self, self.tree, rows, self.base.epochs_run))

    def predict(self, samples: Samples) -> Prediction:
        regions = self.tree.region_at(samples.coords)
        outputs = self.tree.outputs(samples.features, regions, self.setup.forward)
        return Prediction(outputs, partition=regions + 1)

    def stages(self) -> list[Method]:
        return [self.base, self]

    def summary(self) -> State:
        return {"n_partitions": len(self.tree.leaves)}

    def state(self) -> State:
        return {"tree": self.tree.state()}

    def restore(self, state: State) -> None:
        self.tree = Tree.from_state(state["tree"], self.setup.space, self.base.network)
