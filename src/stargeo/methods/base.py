"""One network for the whole area."""

import math
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from stargeo.core.samples import Samples
from stargeo.methods.evidence import count_groups, has_few_polygons, stops_clearly_better
from stargeo.methods.interface import Method, Prediction, State
from stargeo.models.building import load_weights, weights_of
from stargeo.training import History, Job, train_networks

# A fixed schedule for few polygons: the rows seen for each, and weight decay times their number.
ROWS_PER_POLYGON, DECAY = 5000, 20.0


@dataclass
class Base(Method):
    """The configured model, trained on all rows alike."""

    label = "base"
    needs_features = True

    def __post_init__(self) -> None:
        self.network = self.setup.new_network()  # It never learns from validation rows.
        self.refitted: nn.Module | None = None  # With few polygons, they all train this one.
        self.epochs_run = 0.0

    @property
    def final(self) -> nn.Module:
        """The network that predicts."""
        return self.network if self.refitted is None else self.refitted

    def fit(self, train: Samples, val: Samples) -> None:
        setup = self.setup
        self._train(train, val, fine_tunes=False)
        if has_few_polygons(setup, train, val):
            steady, curve = self._trained_steadily(train)
            outputs = (setup.forward(network, val.features) for network in (self.network, steady))
            if not stops_clearly_better(setup, val, *outputs):
                self.network, self.curves[self.label] = steady, replace(curve, val_loss=[])
                self.refitted, _ = self._trained_steadily(train.join(val))
                self.epochs_run = max(curve.epoch, default=0)

    def adapt(self, train: Samples, val: Samples) -> None:
        self.network, self.refitted = self.final, None
        if len(train):
            self._train(train, val, fine_tunes=True)

    def outputs(self, samples: Samples) -> np.ndarray:
        """Return the final network's outputs."""
        return self.setup.forward(self.final, samples.features)

    def unseen_outputs(self, val: Samples) -> np.ndarray:
        """Return the outputs of the network that did not learn from these rows."""
        return self.setup.forward(self.network, val.features)

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(self.outputs(samples))

    def held_out(self, val: Samples) -> Prediction:
        return Prediction(self.unseen_outputs(val))

    def state(self) -> State:
        state = {"network": weights_of(self.network), "epochs_run": self.epochs_run}
        return state | {"refitted": None if self.refitted is None else weights_of(self.refitted)}

    def restore(self, state: State) -> None:
        load_weights(self.network, state["network"])
        self.epochs_run, self.refitted = state["epochs_run"], None
        if state.get("refitted"):
            self.refitted = self.setup.new_network()
            load_weights(self.refitted, state["refitted"])

    def _train(self, train: Samples, val: Samples, fine_tunes: bool) -> None:
        setup = self.setup
        job = Job(self.network, setup.examples(train), setup.examples(val), setup.seed, fine_tunes)
        [self.curves[self.label]] = train_networks([job], setup.training, self.label)
        self.epochs_run = max(self.curves[self.label].epoch, default=0)

    def _trained_steadily(self, rows: Samples) -> tuple[nn.Module, History]:
        """Train a new network without early stopping, held back by weight decay instead."""
        setup, usual, n_polygons = self.setup, self.setup.training, count_groups(rows)
        settings = replace(
            usual,
            epochs=usual.epochs or math.ceil(ROWS_PER_POLYGON * n_polygons / len(rows)),
            weight_decay=min(DECAY / n_polygons, 0.5)
            if usual.weight_decay is None
            else usual.weight_decay,
            patience=0,
        )
        job = Job(setup.new_network(), setup.examples(rows), None, setup.seed)
        [curve] = train_networks([job], settings, self.label)
        return job.network, curve
