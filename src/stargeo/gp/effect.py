"""The spatial effect around any mean function, from the user's coordinates to intervals.

effect = SpatialEffect(space, settings)
effect.locate(coords, n_train)      # training rows first, then validation rows
effect.fit(target - mean)           # again whenever the mean has changed
effect.decorrelation()              # for a GLS loss
effect.condition(target, mean)      # returns the validation rows' held-out estimate
effect.predict(new_coords, new_mean)

On few rows, locate them all as training rows, fit to residuals from a mean that did not see them,
and end with `cross_validate` in place of `condition`.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from stargeo.core.blocks import count_groups
from stargeo.core.space import Space
from stargeo.core.ties import snapped
from stargeo.gp.blend import Estimate
from stargeo.gp.calibration import shortfall
from stargeo.gp.covariance import Covariance
from stargeo.gp.estimation import ROWS_TO_CHOOSE, Family, choose, maximise
from stargeo.gp.folds import sites_of
from stargeo.gp.nngp import Nngp
from stargeo.gp.predictor import Observations, Predictor
from stargeo.gp.priors import Prior

ROWS_TO_FIT = 150_000  # factors of the likelihood: more would not change the parameters
ROWS_FOR_SLOPES = 50  # a linear trend through fewer rows, or groups, is mostly noise
# Correlated rows tell less than independent ones, and the form and the weights are fitted too.
FREEDOM_PER_ROW = 2 / 3
LEAST_FREEDOM = 4
MANY_ROWS = 1000  # With more, slopes that are not needed do no harm.
# A site this many widths beyond the middle 90% of the sites cannot set a trend's slopes.
STRAY = 3.0


@dataclass(frozen=True)
class EffectSettings:
    """With no neighbours the rows are independent, and nothing is kriged."""

    neighbours: int
    kriging_neighbours: int | None  # None chooses on the validation rows
    family: Family
    linear_trend: bool | None  # None has one unless the rows are too few to show it


@dataclass(frozen=True)
class Frame:
    """Puts the training sites in a box of side 1, so that nothing depends on units or place."""

    origin: np.ndarray
    extent: float


@dataclass(frozen=True)
class Trend:
    """An intercept, and perhaps slopes east and north. It levels off beyond the training sites."""

    coefficients: np.ndarray
    low: float
    high: float

    def at(self, points: np.ndarray) -> np.ndarray:
        """Return its values."""
        design = _design(points, len(self.coefficients))
        return np.clip(design @ self.coefficients, self.low, self.high)


class SpatialEffect:
    """A trend plus an NNGP, for the residuals of a mean function that someone else fits."""

    covariance: Covariance  # between `points`
    predictor: Predictor
    held_out: Estimate  # of the validation rows, from the training rows alone
    # Of the last located rows, from a mean that did not learn from them.
    unseen_residuals: np.ndarray
    checked: Estimate  # of the same rows, by the blend that was fitted to them. It is not saved.

    def __init__(self, space: Space, settings: EffectSettings) -> None:
        self.space, self.settings = space, settings

    def locate(
        self,
        coords: np.ndarray,
        n_train: int,
        groups: np.ndarray | None = None,
        target: np.ndarray | None = None,
    ) -> None:
        """Build the graph. Validation rows follow the training rows, in the ordering too.

        Given the `target`, the rows of a group that share one value become one site.
        """
        local = self.space.local(coords[:n_train])
        self.frame = Frame(local.mean(axis=0), float(np.ptp(local, axis=0).max()) or 1.0)
        self._n_train, self._groups = n_train, groups
        self._n_groups = count_groups(n_train, None if groups is None else groups[:n_train])
        points = self.points(coords)
        if groups is not None and target is not None:
            points = points[sites_of(points, target, groups)]
        self._nngp = Nngp.build(points, self.settings.neighbours, n_train)
        is_train = self._nngp.rows < n_train
        self._training = self._nngp.only(is_train).thinned(ROWS_TO_FIT)
        # In these, consecutive rows are close, and so share most of their neighbours.
        self.train_rows, self.val_rows = self._nngp.rows[is_train], self._nngp.rows[~is_train]

    def fit(self, residuals: np.ndarray, keep_form: bool = False) -> None:
        """Fit trend and covariance to the located rows' residuals. Only training rows count."""
        nngp = self._fitting = self._training.without_copies(residuals)
        linear = self.settings.linear_trend
        if not keep_form:
            self._is_linear = self._n_groups >= ROWS_FOR_SLOPES if linear is None else linear
            self._choose_form(residuals)
            if linear is None and self._is_linear and not self._slopes_show(residuals):
                self._is_linear = False
                self._choose_form(residuals)
        self._fit_trend(nngp, residuals)
        if len(self.covariance.terms) > 1:
            # With all rows, short distances dominate the likelihood and bias the long-range
            # terms. Thinning weights the scales more evenly.
            nngp = nngp.thinned(ROWS_TO_CHOOSE)
        level = residuals - self.located_trend()
        self.covariance = maximise(nngp, level, self.covariance, 0.01, Prior.of(nngp)).covariance

    def slopes(
        self, target: np.ndarray, means: np.ndarray, on_val: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the GLS slopes of the target on some means, and their precision matrix.

        The training rows count, or else the validation rows.
        """
        nngp = self._nngp.only(self._nngp.rows >= self._n_train) if on_val else self._fitting
        design = np.column_stack([np.ones(len(means)), means])
        coefficients, variances = nngp.regress(self.covariance, design, target)
        return coefficients[1:], np.linalg.pinv(variances[1:, 1:])

    def located_trend(self) -> np.ndarray:
        """Return the trend at the located rows. A GLS loss takes it off the target."""
        return self.trend.at(self._nngp.points)

    def decorrelation(self) -> tuple[np.ndarray, ...]:
        """Return neighbours and weights that turn the located rows' residuals into white noise."""
        return self._nngp.factor(self.covariance, np.float32)

    def decorrelation_among(self, train: np.ndarray, val: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return `decorrelation` as if only these rows were located, then both in graph order."""
        rows, points = np.concatenate([train, val]), self._nngp.points
        nngp = Nngp.build(points[rows], self.settings.neighbours, len(train))
        columns, entries = nngp.factor(self.covariance, np.float32)
        neighbours = np.zeros((len(points), columns.shape[1]), columns.dtype)
        weights = np.zeros(neighbours.shape, np.float32)
        neighbours[rows], weights[rows] = rows[columns], entries
        is_train = nngp.rows < len(train)
        return neighbours, weights, rows[nngp.rows[is_train]], rows[nngp.rows[~is_train]]

    def condition(
        self, target: np.ndarray, mean: np.ndarray, plain: np.ndarray | None = None
    ) -> Estimate:
        """Get ready to predict, and return the validation rows' estimate from the training rows.

        If `mean` was fitted by GLS, give a least squares fit as `plain`, here and in `predict`.
        """
        rows = self._rows(target, mean, plain)
        self.predictor, self.checked, self.held_out = Predictor.validated(
            self.covariance, self._count, rows, self._n_train, self._doubt()
        )
        self.unseen_residuals = target[self._n_train :] - self.held_out.mean
        return self.held_out

    def recondition(
        self, target: np.ndarray, mean: np.ndarray, plain: np.ndarray | None = None
    ) -> None:
        """Swap in a mean that was refitted to all rows. Covariance and calibration stay."""
        self._fit_trend(self._nngp.thinned(ROWS_TO_FIT), target - mean)
        self.predictor.improve(self._rows(target, mean, plain))

    def cross_validate(
        self, folds: np.ndarray, target: np.ndarray, mean: np.ndarray, plain: np.ndarray | None
    ) -> None:
        """Get ready to predict, given means that did not see each row's fold."""
        rows = self._rows(target, mean, plain)
        n_fitted = len(self.covariance.parameters()) + len(self.trend.coefficients)
        n_spare = self._n_groups - n_fitted
        freedom = max(round(FREEDOM_PER_ROW * n_spare), LEAST_FREEDOM)
        self.predictor, self.checked = Predictor.cross_validated(
            self.covariance, self._count, rows, folds, self._doubt(), freedom
        )
        self.unseen_residuals = rows.residuals[:, 0]

    def heed(self, held_out: Estimate, target: np.ndarray, groups: np.ndarray | None) -> None:
        """Keep the validation rows' estimate, and widen the intervals if it clearly fell short.

        Those rows may be harder than any fold, as a later period is.
        """
        z = (target - held_out.value) / held_out.sd
        factor = shortfall(z, count_groups(len(z), groups)) if len(z) else 1.0
        self.held_out, self.predictor.blend = held_out, self.predictor.blend.widened(factor)

    def predict(
        self, coords: np.ndarray, mean: np.ndarray, plain: np.ndarray | None = None
    ) -> Estimate:
        """Krige from training and validation rows together. A committee's mean has columns."""
        points = self.points(coords)
        return self.predictor.predict(points, self._means(points, mean, plain))

    def calibrated(self, target_scale: float) -> Covariance:
        """Return the covariance on the scale of the predicted `sd`, for the unscaled target."""
        return self.covariance.scaled(self.predictor.blend.spread.scale * target_scale**2)

    def points(self, coords: np.ndarray) -> np.ndarray:
        """Return (east, north, up) in the frame."""
        return snapped((self.space.local(coords) - self.frame.origin) / self.frame.extent)

    def summary(self, target_scale: float) -> dict[str, Any]:
        """Return the parameters in the units of the coordinates and of the unscaled target."""
        covariance = self.calibrated(target_scale)
        terms = []
        for term in sorted(covariance.terms, key=lambda term: term.range):
            shape = (
                {"anisotropy_ratio": term.ratio, "azimuth": term.azimuth} if term.stretch else {}
            )
            reach = term.range * self.frame.extent
            terms.append({"kind": term.kind, "variance": term.variance, "range": reach, **shape})
        return {"terms": terms, "nugget": covariance.nugget, "distance_unit": self.space.unit}

    def state(self) -> dict[str, Any]:
        """Return the fitted effect, without its graph, as JSON values and arrays."""
        return {
            "frame": asdict(self.frame),
            "trend": asdict(self.trend),
            "predictor": self.predictor.state(),
            "held_out": asdict(self.held_out),
            "unseen_residuals": self.unseen_residuals,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Undo `state`."""
        self.frame, self.trend = Frame(**state["frame"]), Trend(**state["trend"])
        self.predictor = Predictor.from_state(state["predictor"])
        self.covariance, self.held_out = self.predictor.covariance, Estimate(**state["held_out"])
        self.unseen_residuals = state["unseen_residuals"]

    @property
    def _count(self) -> int | None:
        return self.settings.kriging_neighbours if self.covariance.terms else 0

    def _choose_form(self, residuals: np.ndarray) -> None:
        self.covariance = Covariance((), 1.0)
        if self._fitting.neighbours.size:
            self._fit_trend(self._fitting, residuals)
            level = residuals - self.located_trend()
            self.covariance = choose(self._fitting, level, self.settings.family)

    def _slopes_show(self, residuals: np.ndarray) -> bool:
        """Say whether a linear trend is worth its two slopes, by the BIC."""
        if self._n_groups > MANY_ROWS:
            return True
        found, variances = self._fitting.regress(self.covariance, self._trend_design(), residuals)
        gain = found[1:] @ np.linalg.pinv(variances[1:, 1:]) @ found[1:]
        return bool(gain > 2 * np.log(self._n_groups))

    def _fit_trend(self, nngp: Nngp, residuals: np.ndarray) -> None:
        design = self._trend_design()
        coefficients, _ = nngp.regress(self.covariance, design, residuals)
        values = design @ coefficients
        self.trend = Trend(coefficients, float(values.min()), float(values.max()))

    def _doubt(self) -> float:
        """Return the variance of the fitted trend, on average over the sites."""
        design, nngp = self._trend_design(), self._fitting.thinned(ROWS_TO_CHOOSE)
        _, variances = nngp.regress(self.covariance, design, np.zeros(len(design)))
        return float(np.sum(variances * (design.T @ design)) / len(design))

    def _trend_design(self) -> np.ndarray:
        points = self._nngp.points
        if not self._is_linear:
            return _design(points, 1)
        low, high = np.quantile(points[:: len(points) // ROWS_TO_CHOOSE + 1], [0.05, 0.95], axis=0)
        reach = STRAY * (high - low).max()
        is_stray = ((points < low - reach) | (points > high + reach)).any(axis=1, keepdims=True)
        return _design(np.where(is_stray, np.clip(points, low, high), points), 3)

    def _rows(self, target: np.ndarray, mean: np.ndarray, plain: np.ndarray | None) -> Observations:
        points = self._nngp.points
        return Observations(points, target, self._means(points, mean, plain)[..., 0], self._groups)

    def _means(self, points: np.ndarray, mean: np.ndarray, plain: np.ndarray | None) -> np.ndarray:
        mean = np.column_stack([mean]) + self.trend.at(points)[:, None]
        return np.stack([mean, mean if plain is None else np.column_stack([plain])], axis=1)


def _design(points: np.ndarray, n_columns: int) -> np.ndarray:
    return np.column_stack([np.ones(len(points)), points[:, : n_columns - 1]])
