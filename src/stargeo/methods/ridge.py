"""Ridge regression: one linear model for the whole area."""

from dataclasses import dataclass

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.learners.least_squares import MOST_FEATURES, PENALTIES, design, moments, ridge_path
from stargeo.methods.interface import Method, Prediction, Setup, State


@dataclass
class Ridge(Method):
    """Minimises |y - b0 - X b|^2 + alpha |b|^2 on standardised features."""

    label = "ridge"
    tasks = ("regression",)
    needs_features = True

    alpha: float | str

    def fit(self, train: Samples, val: Samples) -> None:
        if (n_features := self.setup.n_features * self.setup.n_steps) > MOST_FEATURES:
            raise StargeoError(
                f"ridge takes at most {MOST_FEATURES:,} features, not {n_features:,}: "
                "list fewer in dataset.features"
            )
        alphas = PENALTIES * len(train) if self.alpha == "auto" else np.array([self.alpha], float)
        on_train, on_val = moments(train), moments(val)
        trials = ridge_path(on_train, alphas)
        residual_weights = np.column_stack([-trials, np.ones(len(trials))])
        best = np.argmin(((residual_weights @ on_val) * residual_weights).sum(axis=1))
        self.penalty = float(alphas[best])
        self.unseen = Prediction(design(val) @ trials[best][:, None])
        [self.coefficients] = ridge_path(on_train + on_val, alphas[[best]])

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(design(samples) @ self.coefficients[:, None])

    def state(self) -> State:
        return {"coefficients": self.coefficients, "penalty": self.penalty}

    def restore(self, state: State) -> None:
        self.coefficients, self.penalty = state["coefficients"], state["penalty"]

    def summary(self) -> State:
        named = in_user_units(self.coefficients[None], self.setup)
        return {"alpha": self.penalty, "coefficients": {k: float(v[0]) for k, v in named.items()}}


def in_user_units(coefficients: np.ndarray, setup: Setup) -> dict[str, np.ndarray]:
    """Name the columns of (rows, 1 + features) coefficients, and undo the standardising."""
    scaling, steps = setup.scaling, setup.n_steps
    scale, offset = np.tile(scaling.feature_scale, steps), np.tile(scaling.feature_offset, steps)
    slopes = coefficients[:, 1:] * scaling.target_scale / np.where(scale > 0, scale, np.inf)
    intercept = coefficients[:, 0] * scaling.target_scale + scaling.target_offset - slopes @ offset
    names = scaling.feature_names
    if steps > 1:
        names = [f"{name}_step{step + 1}" for step in range(steps) for name in names]
    constant = "(intercept)" if "intercept" in names else "intercept"
    return {constant: intercept, **dict(zip(names, slopes.T, strict=True))}
