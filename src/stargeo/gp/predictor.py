"""Predictions and intervals from a mean function plus kriging, kept safe far from the data.

GLS fits the mean to contrasts between neighbours. Near the data, kriging makes up for what that
misses; far away nothing does, and a plain least squares fit can be much better. So a prediction
starts from the plain fit, adds its kriged residuals, and moves to the GLS mean with its kriged
residuals, each step as far as validation rows of like remoteness support.
"""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from stargeo.gp.calibration import Trust, Widening, blend_weight, equal_blocks
from stargeo.gp.covariance import Covariance
from stargeo.gp.kriging import Kriged, Sites


@dataclass(frozen=True)
class Estimate:
    """An entry per row."""

    value: np.ndarray
    mean: np.ndarray  # the mean function alone
    sd: np.ndarray  # value +- 1.96 sd is the 95% interval


@dataclass
class Predictor:
    """Everywhere here, `means` has two columns: the GLS mean function, then the plain one."""

    covariance: Covariance
    count: int  # of kriging neighbours
    sites: Sites
    in_gls: Trust
    in_kriging: Trust
    widening: Widening

    @classmethod
    def fit(
        cls,
        covariance: Covariance,
        count: int | None,
        points: np.ndarray,
        target: np.ndarray,
        means: np.ndarray,
        n_train: int,
    ) -> tuple[Self, Estimate]:
        """Calibrate on the rows after the first `n_train`, then condition on all rows.

        Also return the estimate of those validation rows from the training rows alone.
        """
        residuals = target[:, None] - means
        sites = Sites.from_rows(points[:n_train], residuals[:n_train])
        if count is None:
            count = sites.enough(covariance, points[n_train:], residuals[n_train:, 0])
        kriged = sites.krige(covariance, points[n_train:], count)
        if n_train < len(points):
            sites = Sites.from_rows(points, residuals)
        blocks, variance = equal_blocks(points[n_train:]), kriged.variance
        target, means = target[n_train:], means[n_train:]
        errors = target - means[:, 1]

        with_gls, with_plain = (means + kriged.values).T
        total = covariance.sill + covariance.nugget
        explained = np.clip((total - variance) / (covariance.sill or 1), 0, 1)
        in_gls = Trust.fit(target - with_plain, with_gls - with_plain, variance, blocks, explained)
        # Beyond the validation rows kriging fades, so there the two means compete unaided.
        unaided = blend_weight(errors, means[:, 0] - means[:, 1], blocks, prior=0.0)
        in_gls = in_gls.ending_at(min(total, 4 * in_gls.variances[-1] or total), unaided)

        change = _change(in_gls, means, kriged)
        in_kriging = Trust.fit(errors, change, variance, blocks, np.ones(len(errors)))
        value = means[:, 1] + in_kriging.at(variance) * change
        z = (target - value) / np.sqrt(variance)
        widening = Widening.fit(z, _signs(value, means, kriged), blocks)
        fitted = cls(covariance, count, sites, in_gls, in_kriging, widening)
        return fitted, fitted._estimate(means, kriged)

    def improve(self, points: np.ndarray, target: np.ndarray, means: np.ndarray) -> None:
        """Take a GLS mean that has learnt from the validation rows too."""
        self.sites = Sites.from_rows(points, target[:, None] - means)
        # It beats the one that was validated, so it gains weight where that one had most of it.
        weights = self.in_gls.weights
        self.in_gls = Trust(self.in_gls.variances, weights + weights**2 * (1 - weights))

    def predict(self, points: np.ndarray, means: np.ndarray) -> Estimate:
        """Return the estimate for new rows."""
        return self._estimate(means, self.sites.krige(self.covariance, points, self.count))

    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays."""
        terms = [
            {**asdict(term), "stretch": term.stretch and list(term.stretch)}
            for term in self.covariance.terms
        ]
        return {
            "covariance": {"terms": terms, "nugget": self.covariance.nugget},
            "count": self.count,
            "sites": [self.sites.points, self.sites.values, self.sites.counts],
            "trust": [asdict(self.in_gls), asdict(self.in_kriging)],
            "widening": asdict(self.widening),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        covariance, sites = Covariance.from_state(state["covariance"]), Sites(*state["sites"])
        in_gls, in_kriging = (Trust(**trust) for trust in state["trust"])
        widening = Widening(**state["widening"])
        return cls(covariance, state["count"], sites, in_gls, in_kriging, widening)

    def _estimate(self, means: np.ndarray, kriged: Kriged) -> Estimate:
        change = _change(self.in_gls, means, kriged)
        value = means[:, 1] + self.in_kriging.at(kriged.variance) * change
        sd = np.sqrt(kriged.variance) * self.widening.at(_signs(value, means, kriged))
        return Estimate(value, means[:, 0].copy(), sd)


def _change(in_gls: Trust, means: np.ndarray, kriged: Kriged) -> np.ndarray:
    """Return what the spatial model adds to the plain fit."""
    with_gls, with_plain = (means + kriged.values).T
    return kriged.values[:, 1] + in_gls.at(kriged.variance) * (with_gls - with_plain)


def _signs(value: np.ndarray, means: np.ndarray, kriged: Kriged) -> np.ndarray:
    """Return what error size may vary with: remoteness, local noise, level, and models at odds."""
    with_gls, with_plain = (means + kriged.values).T
    gaps = np.column_stack([kriged.values[:, 0], with_gls - with_plain])
    logs = np.log(kriged.variance), np.log(kriged.roughness)
    return np.column_stack([*logs, value, value**2, np.log1p(gaps**2 / kriged.variance[:, None])])
