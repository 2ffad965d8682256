"""SVANN: a separate learner in each of a fixed set of zones."""

from dataclasses import dataclass, replace

import numpy as np

from stargeo.core.samples import Samples
from stargeo.learners import Lesson, teach
from stargeo.methods.base import Base
from stargeo.methods.evidence import gains
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.reach import Reach
from stargeo.methods.zones import Zones

FEWEST_TRAIN, FEWEST_VAL = 16, 4  # rows; a zone with fewer keeps the base learner


@dataclass
class Svann(Method):
    """Local learners, in zones that ignore where the relation to the target changes."""

    label = "SVANN"
    needs_features = True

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
        first = self.base.learner if self.start == "base" else setup.new_learner()
        to_train, to_check = setup.examples(train), setup.examples(val)
        lessons = {
            zone: Lesson(
                first.branch(),
                replace(to_train, rows=train_rows),
                replace(to_check, rows=val_rows),
                setup.seed,
                fine_tunes=self.start == "base",
            )
            for zone, (train_rows, val_rows) in enumerate(
                zip(zones.rows(train), zones.rows(val), strict=True)
            )
            if len(train_rows) >= FEWEST_TRAIN and len(val_rows) >= FEWEST_VAL
        }
        teach(list(lessons.values()), setup.training, self.label)
        zones.learners = {zone: lesson.learner for zone, lesson in lessons.items()}
        gained = gains(setup, val, self.base.unseen_outputs(val), self._local(val))
        self.reach = Reach.validated(setup, train, val, gained)

    def predict(self, samples: Samples) -> Prediction:
        plain = self.base.outputs
        return Prediction(self.reach.blend(self.setup.space, samples, plain, self._local))

    def held_out(self, val: Samples) -> Prediction:
        plain = self.base.unseen_outputs
        return Prediction(self.reach.blend(self.setup.space, val, plain, self._local))

    def stages(self) -> list[Method]:
        return [self.base, self]

    def summary(self) -> State:
        counts = {"zones": len(self.zones.centres), "local_networks": len(self.zones.learners)}
        return counts | {"reach": self.reach.distance}

    def state(self) -> State:
        return {name: getattr(self, name).state() for name in ("base", "zones", "reach")}

    def restore(self, state: State) -> None:
        self.base.restore(state["base"])
        self.zones.restore(state["zones"])
        self.reach = Reach(**state["reach"])

    def _local(self, samples: Samples) -> np.ndarray:
        return self.zones.outputs(samples, self.base.learner)
