"""The spatial effect around any mean function, from the user's coordinates to intervals.

effect = SpatialEffect(space, settings)
effect.locate(coords, n_train)      # training rows first, then validation rows
effect.fit(target - mean)           # again whenever the mean has changed
effect.decorrelation()              # for a GLS loss
effect.condition(target, mean)      # returns the validation rows' held-out estimate
effect.predict(new_coords, new_mean)
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from stargeo.gp.covariance import Covariance
from stargeo.gp.estimation import ROWS_TO_CHOOSE, Family, choose, maximise
from stargeo.gp.nngp import Nngp
from stargeo.gp.predictor import Estimate, Predictor
from stargeo.space import Space

ROWS_TO_FIT = 150_000  # factors of the likelihood: more would not change the parameters
ROWS_FOR_SLOPES = 20  # a linear trend through fewer rows is noise


@dataclass(frozen=True)
class EffectSettings:
    """With no neighbours the rows are independent, and nothing is kriged."""

    neighbours: int
    kriging_neighbours: int | None  # None chooses on the validation rows
    family: Family
    linear_trend: bool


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

    def __init__(self, space: Space, settings: EffectSettings) -> None:
        self.space, self.settings = space, settings

    def locate(self, coords: np.ndarray, n_train: int) -> None:
        """Build the graph. Validation rows follow the training rows, in the ordering too."""
        local = self._local(coords[:n_train])
        self.frame = Frame(local.mean(axis=0), float(np.ptp(local, axis=0).max()) or 1.0)
        self._n_train = n_train
        self._nngp = Nngp.build(self.points(coords), self.settings.neighbours, n_train)
        is_train = self._nngp.rows < n_train
        self._fitting = self._nngp.only(is_train).thinned(ROWS_TO_FIT)
        # In these, consecutive rows are close, and so share most of their neighbours.
        self.train_rows, self.val_rows = self._nngp.rows[is_train], self._nngp.rows[~is_train]

    def fit(self, residuals: np.ndarray, keep_form: bool = False) -> None:
        """Fit trend and covariance to the located rows' residuals. Only training rows count."""
        nngp = self._fitting
        if not keep_form:
            self.covariance = Covariance((), 1.0)
            if nngp.neighbours.size:
                self._fit_trend(nngp, residuals)
                level = residuals - self.located_trend()
                self.covariance = choose(nngp, level, self.settings.family)
        self._fit_trend(nngp, residuals)
        if len(self.covariance.terms) > 1:
            # Among all rows the shortest contrasts outvote the rest, and bend the long-range
            # terms to their own use. The thinned rows give each scale a voice.
            nngp = nngp.thinned(ROWS_TO_CHOOSE)
        level = residuals - self.located_trend()
        self.covariance = maximise(nngp, level, self.covariance, 0.01).covariance

    def located_trend(self) -> np.ndarray:
        """Return the trend at the located rows. A GLS loss takes it off the target."""
        return self.trend.at(self._nngp.points)

    def decorrelation(self) -> tuple[np.ndarray, ...]:
        """Return neighbours and weights that turn the located rows' residuals into white noise."""
        return self._nngp.factor(self.covariance, np.float32)

    def condition(
        self, target: np.ndarray, mean: np.ndarray, plain: np.ndarray | None = None
    ) -> Estimate:
        """Get ready to predict, and return the validation rows' estimate from the training rows.

        If `mean` was fitted by GLS, give a least squares fit as `plain`, here and in `predict`.
        """
        points = self._nngp.points
        count = self.settings.kriging_neighbours if self.covariance.terms else 0
        means = self._means(points, mean, plain)
        self.predictor, self.held_out = Predictor.fit(
            self.covariance, count, points, target, means, self._n_train
        )
        return self.held_out

    def recondition(
        self, target: np.ndarray, mean: np.ndarray, plain: np.ndarray | None = None
    ) -> None:
        """Swap in a mean that was refitted to all rows. Covariance and calibration stay."""
        nngp = self._nngp.thinned(ROWS_TO_FIT)
        self._fit_trend(nngp, target - mean)
        self.predictor.improve(nngp.points, target, self._means(nngp.points, mean, plain))

    def predict(
        self, coords: np.ndarray, mean: np.ndarray, plain: np.ndarray | None = None
    ) -> Estimate:
        """Krige from training and validation rows together."""
        points = self.points(coords)
        return self.predictor.predict(points, self._means(points, mean, plain))

    def points(self, coords: np.ndarray) -> np.ndarray:
        """Return (east, north, up) in the frame."""
        points = (self._local(coords) - self.frame.origin) / self.frame.extent
        # Rounding makes ties on a grid fall the same way in any unit.
        return np.round(points * 2.0**30) / 2.0**30

    def summary(self, target_scale: float) -> dict[str, Any]:
        """Return the parameters in the units of the coordinates and of the unscaled target."""
        covariance = self.covariance.scaled(target_scale**2)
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
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Undo `state`."""
        self.frame, self.trend = Frame(**state["frame"]), Trend(**state["trend"])
        self.predictor = Predictor.from_state(state["predictor"])
        self.covariance, self.held_out = self.predictor.covariance, Estimate(**state["held_out"])

    def _fit_trend(self, nngp: Nngp, residuals: np.ndarray) -> None:
        linear = self.settings.linear_trend and self._n_train >= ROWS_FOR_SLOPES
        design = _design(nngp.points, 3 if linear else 1)
        coefficients = nngp.regress(self.covariance, design, residuals)
        values = design @ coefficients
        self.trend = Trend(coefficients, float(values.min()), float(values.max()))

    def _local(self, coords: np.ndarray) -> np.ndarray:
        """On the globe, turn the 3-D points to face the centre: distances stay chords."""
        points = self.space.cartesian(coords)
        if self.space.geographic:
            return points @ self.space.local_axes().T
        return np.column_stack([points, np.zeros(len(points))])

    def _means(self, points: np.ndarray, mean: np.ndarray, plain: np.ndarray | None) -> np.ndarray:
        mean = mean + self.trend.at(points)
        return np.column_stack([mean, mean if plain is None else plain])


def _design(points: np.ndarray, n_columns: int) -> np.ndarray:
    return np.column_stack([np.ones(len(points)), points[:, : n_columns - 1]])
