"""Gradient-boosted trees, with the coordinates where they help: the baseline to beat."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from stargeo.core.compiled import n_threads
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.core.ties import SIX_DECIMALS, snapped
from stargeo.learners.ensemble import Ensemble
from stargeo.learners.trees import STEADY_LENGTH, lightgbm_parameters
from stargeo.methods.evidence import gains, has_few_polygons, stops_clearly_better
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.reach import Reach
from stargeo.training import History

_STATE_KEYS = {True: "forest", False: "plain_forest"}


@dataclass
class Boosting(Method):
    """LightGBM. Validation picks the rounds and the coordinates' reach; then all rows train."""

    label = "boosting"

    rounds: int
    learning_rate: float | None
    leaves: int
    refit: bool
    coordinates: bool | str = True

    def fit(self, train: Samples, val: Samples) -> None:
        setup = self.setup
        if not setup.n_features and not self.coordinates:
            raise StargeoError("with no features, boosting needs method.coordinates=auto")
        self.extent = float(np.abs(setup.space.planar(train.coords)).max()) or 1.0
        self._has_few_polygons = has_few_polygons(setup, train, val)
        compares = self.coordinates == "auto" and setup.n_features > 0
        kinds = [False, True] if compares else [bool(self.coordinates)]
        # By whether they see the coordinates.
        self.forests: dict[bool, Ensemble] = {}
        n_rounds = {placed: self._validate(train, val, placed) for placed in kinds}
        self.reach = Reach(None if self.coordinates else 0.0)
        if compares:
            gained = gains(setup, val, *(self._outputs(val, placed) for placed in kinds))
            self.reach = Reach.validated(setup, train, val, gained)
            if not self.reach.distance:
                del self.forests[True]
        self.unseen = self.predict(val)
        if self.refit:
            rows, parameters = train.join(val), self._parameters(len(train))
            self.reach = self.reach.around(setup.space, rows.coords)
            for placed in self.forests:
                booster = lightgbm.train(parameters, self._dataset(rows, placed), n_rounds[placed])
                self.forests[placed] = Ensemble.from_booster(booster)

    def predict(self, samples: Samples) -> Prediction:
        plain, placed = (partial(self._outputs, placed=placed) for placed in (False, True))
        return Prediction(self.reach.blend(self.setup.space, samples, plain, placed))

    def summary(self) -> State:
        return {"reach": self.reach.distance}

    def state(self) -> State:
        forests = {_STATE_KEYS[placed]: vars(forest) for placed, forest in self.forests.items()}
        return {"extent": self.extent, "reach": self.reach.state()} | forests

    def restore(self, state: State) -> None:
        self.extent, self.reach = state["extent"], Reach(**state["reach"])
        self.forests = {
            placed: Ensemble(**state[key]) for placed, key in _STATE_KEYS.items() if key in state
        }

    def _validate(self, train: Samples, val: Samples, placed: bool) -> int:
        """Grow a forest on the training rows, and return the number of rounds that it has."""
        parameters, learning = self._parameters(len(train)), self._dataset(train, placed)
        watched = [
            train.take(slice(None, None, len(train) // 10_000 + 1)),
            val.take(slice(None, None, len(val) // 50_000 + 1)),
        ]
        # The cross-entropy keeps falling slightly long after the predicted classes have settled.
        least_gain = 1e-3 if self.setup.task == "classification" else 0.0
        record: dict[str, Any] = {}
        booster = lightgbm.train(
            parameters,
            learning,
            self.rounds,
            valid_sets=[self._dataset(rows, placed, learning) for rows in watched],
            valid_names=["train", "val"],
            callbacks=[
                lightgbm.early_stopping(20, verbose=False, min_delta=least_gain),
                lightgbm.record_evaluation(record),
            ],
        )
        [train_loss], [val_loss] = record["train"].values(), record["val"].values()
        rounds = np.arange(1.0, len(val_loss) + 1)
        label = self.label + " with coordinates" * placed
        self.curves[label] = History(*np.array([rounds, train_loss, val_loss]).tolist())
        n_rounds = int(np.argmin(val_loss)) + 1
        self.forests[placed] = Ensemble.from_booster(booster, n_rounds)
        n_steady = min(math.ceil(STEADY_LENGTH / parameters["learning_rate"]), self.rounds)
        if n_rounds >= n_steady or not self._has_few_polygons:
            return n_rounds
        booster = lightgbm.train(parameters, self._dataset(train, placed), n_steady)
        steady = Ensemble.from_booster(booster)
        outputs = steady.outputs(self._inputs(val, placed), self.setup.n_outputs)
        if stops_clearly_better(self.setup, val, self._outputs(val, placed), outputs):
            return n_rounds
        self.forests[placed] = steady
        return n_steady

    def _outputs(self, samples: Samples, placed: bool) -> np.ndarray:
        return self.forests[placed].outputs(self._inputs(samples, placed), self.setup.n_outputs)

    def _inputs(self, samples: Samples, placed: bool) -> np.ndarray:
        features = samples.features.reshape(len(samples), -1)
        if not placed:
            return features
        east, north = self.setup.space.planar(samples.coords).T / self.extent
        # Trees cut along axes, so the diagonals let them follow slanting borders.
        places = np.column_stack([east, north, east + north, east - north])
        return np.hstack([features, snapped(places, SIX_DECIMALS).astype(np.float32)])

    def _dataset(
        self, samples: Samples, placed: bool, reference: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        inputs = self._inputs(samples, placed)
        return lightgbm.Dataset(inputs, samples.target.copy(), reference=reference)

    def _parameters(self, n_rows: int) -> dict[str, Any]:
        setup = self.setup
        is_gentle = n_rows * setup.n_outputs < 50_000 and not self._has_few_polygons
        rate = self.learning_rate or (0.03 if is_gentle else 0.1)
        sizes = n_rows, setup.n_features * setup.n_steps, setup.n_outputs, self.leaves
        return lightgbm_parameters(*sizes, rate, setup.seed) | {
            "objective": "multiclass" if setup.task == "classification" else "regression",
            "num_threads": n_threads(),
        }
