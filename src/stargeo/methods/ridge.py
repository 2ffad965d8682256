"""Ridge regression: one linear model for the whole area."""

from dataclasses import dataclass

import numpy as np

from stargeo.data.samples import Samples
from stargeo.errors import StargeoError
from stargeo.methods.interface import Method, Prediction, Setup, State

MOST_FEATURES = 10_000
PENALTIES = np.logspace(-8, 3, 45)  # tried, per training row
ROWS_AT_ONCE = 16_384


@dataclass
class Ridge(Method):
    """Minimises |y - b0 - X b|^2 + alpha |b|^2 on standardised features."""

    label = "ridge"
    tasks = ("regression",)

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
        self._on_train, self.penalty = trials[best], float(alphas[best])
        [self.coefficients] = ridge_path(on_train + on_val, alphas[[best]])

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(design(samples) @ self.coefficients[:, None])

    def held_out(self, val: Samples) -> Prediction:
        return Prediction(design(val) @ self._on_train[:, None])

    def state(self) -> State:
        return {"coefficients": self.coefficients, "penalty": self.penalty}

    def restore(self, state: State) -> None:
        self.coefficients, self.penalty = state["coefficients"], state["penalty"]

    def summary(self) -> State:
        named = in_user_units(self.coefficients[None], self.setup)
        return {"alpha": self.penalty, "coefficients": {k: float(v[0]) for k, v in named.items()}}


def design(samples: Samples) -> np.ndarray:
    """Return float64 rows of a one, then the features of all steps."""
    width = int(np.prod(samples.features.shape[1:]))
    return np.column_stack([np.ones(len(samples)), samples.features.reshape(len(samples), width)])


def moments(samples: Samples) -> np.ndarray:
    """Return Z'Z, where Z is the design with the target as its last column."""
    starts = range(0, max(len(samples), 1), ROWS_AT_ONCE)
    parts = (samples.take(slice(start, start + ROWS_AT_ONCE)) for start in starts)
    blocks = (np.column_stack([design(part), part.target]) for part in parts)
    return np.asarray(sum(block.T @ block for block in blocks))


def ridge_path(sums: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """Return the intercept and slopes for each penalty, from `moments`. The intercept is free."""
    means = sums[0, 1:] / sums[0, 0]
    centred = sums[1:, 1:] - sums[0, 0] * np.outer(means, means)
    spreads, axes = np.linalg.eigh(centred[:-1, :-1])
    real = spreads > 1e-10 * sums[0, 0]  # Collinear features vary by rounding alone along others.
    spreads, axes = spreads[real], axes[:, real]
    slopes = (centred[-1, :-1] @ axes / (spreads + alphas[:, None])) @ axes.T
    return np.column_stack([means[-1] - slopes @ means[:-1], slopes])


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
