"""Gradient-boosted trees with the coordinates as features: the baseline to beat."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from stargeo.compiled import n_threads
from stargeo.data.samples import Samples
from stargeo.estimators.forest import Forest
from stargeo.methods.interface import Method, Prediction, State
from stargeo.training import History


@dataclass
class Boosting(Method):
    """LightGBM. Validation picks the number of rounds; then all labelled rows train."""

    label = "boosting"

    rounds: int
    learning_rate: float | None
    leaves: int
    refit: bool

    def fit(self, train: Samples, val: Samples) -> None:
        self.extent = float(np.abs(self.setup.space.planar(train.coords)).max()) or 1.0
        parameters, learning = self._parameters(len(train)), self._dataset(train)
        watched = [
            train.take(slice(None, None, len(train) // 10_000 + 1)),
            val.take(slice(None, None, len(val) // 50_000 + 1)),
        ]
        # A cross-entropy goes on falling by crumbs long after the classes have stopped changing.
        least_gain = 1e-3 if self.setup.task == "classification" else 0.0
        record: dict[str, Any] = {}
        booster = lightgbm.train(
            parameters,
            learning,
            self.rounds,
            valid_sets=[self._dataset(rows, learning) for rows in watched],
            valid_names=["train", "val"],
            callbacks=[
                lightgbm.early_stopping(20, verbose=False, min_delta=least_gain),
                lightgbm.record_evaluation(record),
            ],
        )
        [train_loss], [val_loss] = record["train"].values(), record["val"].values()
        rounds = np.arange(1.0, len(val_loss) + 1)
        self.curves[self.label] = History(*np.array([rounds, train_loss, val_loss]).tolist())
        n_rounds = int(np.argmin(val_loss)) + 1
        self.forest = Forest.from_dump(booster.dump_model(n_rounds))
        self._held_out = self.predict(val)
        if self.refit:
            booster = lightgbm.train(parameters, self._dataset(train.join(val)), n_rounds)
            self.forest = Forest.from_dump(booster.dump_model())

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(self.forest.outputs(self._inputs(samples), self.setup.n_outputs))

    def held_out(self, val: Samples) -> Prediction:
        return self._held_out

    def state(self) -> State:
        return {"extent": self.extent, "forest": vars(self.forest)}

    def restore(self, state: State) -> None:
        self.extent, self.forest = state["extent"], Forest(**state["forest"])

    def _inputs(self, samples: Samples) -> np.ndarray:
        east, north = self.setup.space.planar(samples.coords).T / self.extent
        # Trees cut along axes, so the diagonals let them follow slanting borders.
        places = np.column_stack([east, north, east + north, east - north])
        # Rounded, so that a cut through a row of a lattice falls alike in any unit.
        places = places.round(6).astype(np.float32)
        return np.hstack([samples.features.reshape(len(samples), -1), places])

    def _dataset(
        self, samples: Samples, reference: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        return lightgbm.Dataset(self._inputs(samples), samples.target.copy(), reference=reference)

    def _parameters(self, n_rows: int) -> dict[str, Any]:
        task: dict[str, Any] = {"objective": "regression"}
        if self.setup.task == "classification":
            # Without a cap on the step, rare classes make the loss diverge.
            task = {
                "objective": "multiclass",
                "num_class": self.setup.n_outputs,
                "max_delta_step": 2,
            }
        is_wide = self.setup.n_features * self.setup.n_steps >= 50
        is_cheap = n_rows * self.setup.n_outputs < 50_000
        return task | {
            "learning_rate": self.learning_rate or (0.03 if is_cheap else 0.1),
            "max_bin": 63 if is_wide else 255,
            "num_leaves": self.leaves,
            "min_data_in_leaf": int(np.clip(n_rows // 50, 2, 20)),
            "lambda_l2": 1.0,
            "feature_fraction": 0.3 if is_wide else 0.8,
            "seed": self.setup.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": n_threads(),
            "verbosity": -1,
        }
