"""Gradient-boosted trees with the coordinates as features: the baseline to beat."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from stargeo.compiled import n_threads
from stargeo.data.samples import Samples
from stargeo.methods.interface import Method, Prediction, State
from stargeo.training import History


@dataclass
class Boosting(Method):
    """LightGBM. Validation picks the number of rounds; then all labelled rows train."""

    label = "boosting"

    rounds: int
    learning_rate: float
    leaves: int
    refit: bool

    def fit(self, train: Samples, val: Samples) -> None:
        record: dict[str, Any] = {}
        learning = self._dataset(train)
        self.booster = lightgbm.train(
            self._parameters(len(train)),
            learning,
            self.rounds,
            valid_sets=[
                learning,
                self._dataset(val.take(slice(None, None, len(val) // 100_000 + 1)), learning),
            ],
            valid_names=["train", "val"],
            callbacks=[
                lightgbm.early_stopping(30, verbose=False),
                lightgbm.record_evaluation(record),
            ],
        )
        [train_loss], [val_loss] = record["train"].values(), record["val"].values()
        rounds = [float(number + 1) for number in range(len(val_loss))]
        self.curves[self.label] = History(
            rounds, list(map(float, train_loss)), list(map(float, val_loss))
        )
        self._held_out = self.predict(val)
        if self.refit:
            rows, n_rounds = train.join(val), self.booster.best_iteration or self.rounds
            self.booster = lightgbm.train(
                self._parameters(len(train)), self._dataset(rows), n_rounds
            )

    def predict(self, samples: Samples) -> Prediction:
        outputs = self.booster.predict(
            self._inputs(samples), raw_score=True, num_threads=n_threads()
        )
        return Prediction(np.asarray(outputs, np.float32).reshape(len(samples), -1))

    def held_out(self, val: Samples) -> Prediction:
        return self._held_out

    def state(self) -> State:
        return {"trees": np.frombuffer(self.booster.model_to_string().encode(), np.uint8)}

    def restore(self, state: State) -> None:
        self.booster = lightgbm.Booster(model_str=state["trees"].tobytes().decode())

    def _inputs(self, samples: Samples) -> np.ndarray:
        east, north = self.setup.space.planar(samples.coords).T
        # Trees cut along axes, so the diagonals let them follow slanting borders.
        places = np.column_stack([east, north, east + north, east - north]).astype(np.float32)
        return np.hstack([samples.features.reshape(len(samples), -1), places])

    def _dataset(
        self, samples: Samples, reference: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        return lightgbm.Dataset(self._inputs(samples), samples.target, reference=reference)

    def _parameters(self, n_rows: int) -> dict[str, Any]:
        task: dict[str, Any] = {"objective": "regression"}
        if self.setup.task == "classification":
            # Without a cap on the step, rare classes make the loss diverge.
            task = {
                "objective": "multiclass",
                "num_class": self.setup.n_outputs,
                "max_delta_step": 2,
            }
        return task | {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": int(np.clip(n_rows // 50, 2, 20)),
            "lambda_l2": 1.0,
            "feature_fraction": 0.8 if self.setup.n_features * self.setup.n_steps < 50 else 0.3,
            "seed": self.setup.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": n_threads(),
            "verbosity": -1,
        }
