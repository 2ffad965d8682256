"""Geographically weighted regression, with an adaptive bisquare kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.learners.least_squares import design, moments, ridge_path
from stargeo.learners.local_fits import Fits, LocalFits
from stargeo.methods.evidence import is_clustered
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.reach import Reach
from stargeo.methods.ridge import in_user_units

MOST_FEATURES = 100
MOST_PRODUCTS = 1_000_000_000  # rows x pairs of features, held as float64
SCORED_ROWS = 8_000  # A larger table is scored on a sample of this size.
TRIALS_PER_PASS = 48
EXACT_UP_TO = 1_000  # A wider bandwidth is found to within 4%, as AICc is flat there.
SHRINKAGES = (0.0, 0.01, 0.1, 1.0, 10.0, 100.0)
# Shrinkage needs this many validation rows, and must cut plain GWR's squared error to this share.
FEWEST_TO_SHRINK, ERROR_TO_SHRINK = 200, 0.8

# By bandwidth: AICc, the mean squared error, and the trace of the hat matrix.
Scores = dict[int, list[float]]


@dataclass
class Gwr(Method):
    """A linear model at every location, fitted to the rows around it."""

    label = "GWR"
    tasks = ("regression",)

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
        # If new sites are to be predicted, many visits to one are a single piece of evidence.
        by_site = is_clustered(self.rows) and train.n_groups + val.n_groups == self.rows.n_groups
        self._n_independent = self.rows.n_groups if by_site else len(self.rows)
        self.pull = 0.0 if self.shrinkage == "auto" else float(self.shrinkage)
        self.local = self._local_fits(self.rows)
        drawn = np.random.default_rng(self.setup.seed).permutation(len(self.rows))[:SCORED_ROWS]
        scored = self.rows.take(np.sort(drawn))
        if self.bandwidth == "auto":
            scores = self._search(scored)
        else:
            scores = self._score(scored, np.array([min(int(self.bandwidth), len(self.rows))]))
        self.neighbours = _best(scores)
        if self.shrinkage == "auto" and len(val) >= FEWEST_TO_SHRINK:
            self.pull = self._choose_shrinkage(val)
            scores = self._score(scored, np.array([self.neighbours])) if self.pull else scores
        self.reach = self._reach(train, val)
        self.unseen = Prediction(self._without(val, [self.pull])[0])
        aicc, error, trace = scores[self.neighbours]
        aicc += 2 * self._n_independent * np.log(self.setup.scaling.target_scale)
        variance = float(scored.target.var(dtype=float))
        self.diagnostics = {
            "aicc": float(aicc) if np.isfinite(aicc) else None,
            "r2": 1 - error / variance if variance else None,
            "effective_parameters": trace,
            "rows_scored": len(scored),
        }

    def predict(self, samples: Samples) -> Prediction:
        def overall(rows: Samples) -> np.ndarray:
            return design(rows) @ self.local.overall[:, None]

        def local(rows: Samples) -> np.ndarray:
            return self._fit_at(rows, np.array([self.neighbours])).fitted

        return Prediction(self.reach.blend(self.setup.space, samples, overall, local))

    def coefficients(self, coords: np.ndarray) -> dict[str, np.ndarray]:
        """Return the local intercept and slopes at any places, by name and in the user's units."""
        points = self.setup.space.cartesian(coords)
        no_features = np.zeros((len(points), len(self.local.overall)))
        fits = self.local.at(points, no_features, np.array([self.neighbours]), self.pull)
        return in_user_units(fits.coefficients, self.setup)

    def state(self) -> State:
        rows = {name: getattr(self.rows, name) for name in ("features", "coords", "target")}
        chosen = {"bandwidth": self.neighbours, "shrinkage": self.pull}
        return {"rows": rows, "diagnostics": self.diagnostics, "reach": self.reach.state()} | chosen

    def restore(self, state: State) -> None:
        self.rows = Samples(**state["rows"])
        self.neighbours, self.pull = state["bandwidth"], state["shrinkage"]
        self.diagnostics, self.reach = state["diagnostics"], Reach(**state["reach"])
        self.local = self._local_fits(self.rows)

    def summary(self) -> State:
        chosen = {"bandwidth": self.neighbours, "shrinkage": self.pull}
        return {"gwr": chosen | self.diagnostics, "reach": self.reach.distance}

    def _reach(self, train: Samples, val: Samples) -> Reach:
        """AICc vouches for local fits within the usual radius, and validation rows beyond."""
        sites = self.local.sites
        count = max(self.neighbours * len(sites) // len(self.rows), 1)
        radius = np.median(self.local.tree.query(sites[:: len(sites) // 200 + 1], [count])[0])
        tried = Reach.validated(self.setup, train, val, np.zeros(len(val)), tested=True)
        reach = Reach(max(float(radius), tried.distance or 0.0))
        return reach.around(self.setup.space, self.rows.coords)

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

    def _score(self, scored: Samples, bandwidths: np.ndarray) -> Scores:
        fits, n = self._fit_at(scored, bandwidths), self._n_independent
        error = np.mean((fits.fitted - scored.target[:, None]) ** 2, axis=0)
        trace = len(self.rows) * fits.leverage.mean(axis=0)
        spare = n - 2 - trace
        penalty = np.divide(n + trace, spare, out=np.full_like(trace, np.inf), where=spare > 0)
        aicc = n * (np.log(2 * np.pi * np.maximum(error, 1e-14)) + penalty)
        scores = np.column_stack([aicc, error, trace]).tolist()
        return dict(zip(bandwidths.tolist(), scores, strict=True))

    def _search(self, scored: Samples) -> Scores:
        """Widen the bandwidth until AICc is well past its minimum, then close in on that."""
        widest = min(self.widest, len(self.rows))
        fewest = 40 + 2 * len(self.local.overall)  # as in GWR4
        narrowest = min(fewest * len(self.rows) // self._n_independent, widest)
        scores: Scores = {}

        def best_after_trying(low: int, high: int) -> int:
            trials = np.geomspace(low, high, TRIALS_PER_PASS).round().astype(np.int64)
            scores.update(self._score(scored, np.unique(trials)))
            return _best(scores)

        high = min(8 * narrowest, widest)
        best = best_after_trying(narrowest, high)
        while high < widest and 2 * best > high:
            low, high = high, min(4 * high, widest)
            best = best_after_trying(low, high)
        while True:
            below = max((tried for tried in scores if tried < best), default=best)
            above = min((tried for tried in scores if tried > best), default=best)
            if max(best - below, above - best) <= (1 if best <= EXACT_UP_TO else best // 25):
                return scores
            best = best_after_trying(below, above)


def _best(scores: Scores) -> int:
    return min(scores, key=lambda bandwidth: (scores[bandwidth][0], -bandwidth))
