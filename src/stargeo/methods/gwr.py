"""Geographically weighted regression, with an adaptive bisquare kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stargeo.data.samples import Samples
from stargeo.errors import StargeoError
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.local_fits import Fits, LocalFits
from stargeo.methods.ridge import design, in_user_units, moments, ridge_path

MOST_FEATURES = 100
MOST_PRODUCTS = 1_000_000_000  # rows x pairs of features, held as float64
SCORED_ROWS = 8_000  # A larger table is scored on a sample of this size.
TRIALS_PER_PASS = 24
SHRINKAGES = (0.0, 0.01, 0.1, 1.0, 10.0, 100.0)
# Plain GWR gives way only on this many validation rows, and to this share of its squared error.
FEWEST_TO_SHRINK, ERROR_TO_SHRINK = 200, 0.8


@dataclass
class Gwr(Method):
    """A linear model at every location, fitted to the rows around it."""

    label = "GWR"
    tasks = ("regression",)
    reports = ("stargeo.reporting.local_coefficients.write",)

    bandwidth: int | str
    widest: int
    shrinkage: float | str

    def fit(self, train: Samples, val: Samples) -> None:
        n_features = self.setup.n_features * self.setup.n_steps
        n_products = (len(train) + len(val)) * (n_features + 2) ** 2 // 2
        if n_features > MOST_FEATURES or n_products > MOST_PRODUCTS:
            raise StargeoError(
                f"gwr takes at most {MOST_FEATURES} features and {MOST_PRODUCTS:,} rows x pairs of "
                f"features, not {n_features} and {n_products:,}: list fewer in dataset.features"
            )
        # AICc needs no validation rows, so they are fitted too.
        self._train, self.rows = train, train.join(val)
        self.pull = 0.0 if self.shrinkage == "auto" else float(self.shrinkage)
        self.local = self._local_fits(self.rows)
        drawn = np.random.default_rng(self.setup.seed).permutation(len(self.rows))[:SCORED_ROWS]
        scored = self.rows.take(np.sort(drawn))
        chosen = self._search(scored) if self.bandwidth == "auto" else int(self.bandwidth)
        self.neighbours = min(chosen, len(self.rows))
        if self.shrinkage == "auto" and len(val) >= FEWEST_TO_SHRINK:
            self.pull = self._choose_shrinkage(val)
        aicc, error, trace = (float(v[0]) for v in self._score(scored, np.array([self.neighbours])))
        aicc += 2 * len(self.rows) * np.log(self.setup.scaling.target_scale)
        variance = float(scored.target.var(dtype=float))
        self.diagnostics = {
            "aicc": float(aicc) if np.isfinite(aicc) else None,
            "r2": 1 - error / variance if variance else None,
            "effective_parameters": trace,
            "rows_scored": len(scored),
        }

    def predict(self, samples: Samples) -> Prediction:
        return Prediction(self._fit_at(samples, np.array([self.neighbours])).fitted)

    def coefficients(self, coords: np.ndarray) -> dict[str, np.ndarray]:
        """Return the local intercept and slopes at any places, by name and in the user's units."""
        points = self.setup.space.cartesian(coords)
        no_features = np.zeros((len(points), len(self.local.overall)))
        fits = self.local.at(points, no_features, np.array([self.neighbours]), self.pull)
        return in_user_units(fits.coefficients, self.setup)

    def held_out(self, val: Samples) -> Prediction:
        return Prediction(self._without(val, [self.pull])[0])

    def state(self) -> State:
        rows = {name: getattr(self.rows, name) for name in ("features", "coords", "target")}
        chosen = {"bandwidth": self.neighbours, "shrinkage": self.pull}
        return {"rows": rows, "diagnostics": self.diagnostics, **chosen}

    def restore(self, state: State) -> None:
        self.rows = Samples(**state["rows"])
        self.neighbours, self.pull = state["bandwidth"], state["shrinkage"]
        self.diagnostics = state["diagnostics"]
        self.local = self._local_fits(self.rows)

    def summary(self) -> State:
        return {"gwr": {"bandwidth": self.neighbours, "shrinkage": self.pull, **self.diagnostics}}

    def _local_fits(self, rows: Samples) -> LocalFits:
        [overall] = ridge_path(moments(rows), np.zeros(1))
        points = self.setup.space.cartesian(rows.coords)
        return LocalFits(points, design(rows), rows.target, overall)

    def _fit_at(self, samples: Samples, bandwidths: np.ndarray) -> Fits:
        points = self.setup.space.cartesian(samples.coords)
        return self.local.at(points, design(samples), bandwidths, self.pull)

    def _without(self, val: Samples, shrinkages: Sequence[float]) -> list[np.ndarray]:
        """Predict the validation rows from the training rows alone, under each shrinkage."""
        local, points = self._local_fits(self._train), self.setup.space.cartesian(val.coords)
        same_radius = np.array([round(self.neighbours * len(self._train) / len(self.rows))])
        return [local.at(points, design(val), same_radius, pull).fitted for pull in shrinkages]

    def _choose_shrinkage(self, val: Samples) -> float:
        """A slope from a feature that barely varies nearby can be wild on new rows."""
        val = val.take(slice(None, None, len(val) // SCORED_ROWS + 1))
        errors = [np.mean((fit[:, 0] - val.target) ** 2) for fit in self._without(val, SHRINKAGES)]
        return SHRINKAGES[np.argmin(errors)] if min(errors) < ERROR_TO_SHRINK * errors[0] else 0.0

    def _score(self, scored: Samples, bandwidths: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each bandwidth's AICc, mean squared error and trace of the hat matrix."""
        fits, n = self._fit_at(scored, bandwidths), len(self.rows)
        error = np.mean((fits.fitted - scored.target[:, None]) ** 2, axis=0)
        trace = n * fits.leverage.mean(axis=0)
        spare = n - 2 - trace
        penalty = np.divide(n + trace, spare, out=np.full_like(trace, np.inf), where=spare > 0)
        return n * (np.log(2 * np.pi * np.maximum(error, 1e-14)) + penalty), error, trace

    def _search(self, scored: Samples) -> int:
        """Widen the bandwidth until AICc is well past its minimum, then close in on that."""
        widest = min(self.widest, len(self.rows))
        narrowest = min(40 + 2 * len(self.local.overall), widest)  # as in GWR4
        aicc: dict[int, float] = {}

        def best_after_trying(low: int, high: int) -> int:
            trials = np.geomspace(low, high, TRIALS_PER_PASS).round().astype(np.int64)
            trials = np.setdiff1d(np.append(trials, (low + high) // 2), list(aicc)).astype(np.int64)
            aicc.update(zip(trials.tolist(), self._score(scored, trials)[0], strict=True))
            return min(aicc, key=lambda bandwidth: (aicc[bandwidth], -bandwidth))

        high = min(8 * narrowest, widest)
        best = best_after_trying(narrowest, high)
        while high < widest and 2 * best > high:
            low, high = high, min(4 * high, widest)
            best = best_after_trying(low, high)
        while True:
            below = max((tried for tried in aicc if tried < best), default=best)
            above = min((tried for tried in aicc if tried > best), default=best)
            if max(best - below, above - best) <= max(1, best // 100):
                return best
            best = best_after_trying(below, above)
