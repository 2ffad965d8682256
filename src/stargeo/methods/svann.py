"""SVANN: a separate network in each of a fixed set of zones."""

import copy
from dataclasses import dataclass, replace

from stargeo.data.samples import Samples
from stargeo.methods.base import Base
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.zones import Zones
from stargeo.training import Job, train_networks

FEWEST_TRAIN, FEWEST_VAL = 16, 4  # rows; a zone with fewer keeps the base network


@dataclass
class Svann(Method):
    """Local networks, in zones that ignore where the relation to the target changes."""

    label = "SVANN"

    partition: str
    clusters: int
    start: str

    def __post_init__(self) -> None:
        self.base = Base(self.setup)
        self.zones = Zones(self.setup)

    def fit(self, train: Samples, val: Samples) -> None:
        setup, zones = self.setup, self.zones
        setup.fit_stage(self.base, train, val)
        if self.partition == "quadrant":
            zones.make_quadrants(train)
        else:
            zones.make_clusters(train, self.clusters)
        first = self.base.network if self.start == "base" else setup.new_network()
        to_train, to_check = setup.examples(train), setup.examples(val)
        jobs = {
            zone: Job(
                copy.deepcopy(first),
                replace(to_train, rows=train_rows),
                replace(to_check, rows=val_rows),
                setup.seed,
            )
            for zone, (train_rows, val_rows) in enumerate(
                zip(zones.rows(train), zones.rows(val), strict=True)
            )
            if len(train_rows) >= FEWEST_TRAIN and len(val_rows) >= FEWEST_VAL
        }
        if jobs:
            train_networks(list(jobs.values()), setup.training, self.label)
        zones.networks = {zone: job.network for zone, job in jobs.items()}

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(self.zones.outputs(samples, self.base.network))

    def stages(self) -> list[Method]:
        return [self.base, self]

    def summary(self) -> State:
        return {"zones": len(self.zones.centres), "local_networks": len(self.zones.networks)}

    def state(self) -> State:
        return {"base": self.base.state(), "zones": self.zones.state()}

    def restore(self, state: State) -> None:
        self.base.restore(state["base"])
        self.zones.restore(state["zones"])
