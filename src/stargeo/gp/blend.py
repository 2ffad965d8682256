"""How two mean functions and their kriged residuals become one prediction, with its interval.

GLS fits the mean to contrasts between neighbours. Near the data, kriging makes up for what that
misses; far away nothing does, and a plain least squares fit can be much better. So a prediction
starts from the plain fit, adds its kriged residuals, and moves to the GLS mean with its kriged
residuals, each step as far as held-out rows of like remoteness support.

Everywhere here, `means` has two columns: the GLS mean function, then the plain one.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from stargeo.gp.calibration import Trust, Widening, blend_weight
from stargeo.gp.covariance import Covariance
from stargeo.gp.kriging import KrigedValues


@dataclass(frozen=True)
class Estimate:
    """An entry per row."""

    value: np.ndarray
    mean: np.ndarray  # the mean function alone
    sd: np.ndarray  # value +- 1.96 sd is the 95% interval

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the chosen rows."""
        return type(self)(self.value[rows], self.mean[rows], self.sd[rows])


@dataclass(frozen=True)
class Checks:
    """Held-out rows, and what the other rows said of them."""

    target: np.ndarray
    means: np.ndarray
    kriged: KrigedValues
    blocks: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        """Return the chosen rows."""
        return type(self)(
            self.target[rows], self.means[rows], self.kriged.take(rows), self.blocks[rows]
        )


@dataclass(frozen=True)
class Spread:
    """What an interval holds besides the widened kriging variance."""

    doubt: float = 0.0  # the variance of the trend, which counts as far as kriging leans on it
    # The least sd, by kriging variance: none where rows were checked, and beyond them it rises to
    # the error of the mean function alone.
    variances: list[float] = field(default_factory=lambda: [0.0])
    floors: list[float] = field(default_factory=lambda: [0.0])
    scale: float = 1.0  # of the checked rows' predicted variance, over their kriging variance


@dataclass(frozen=True)
class Blend:
    """The weights of the two steps, and the size of the errors that remain."""

    in_gls: Trust
    in_kriging: Trust
    widening: Widening
    spread: Spread

    @classmethod
    def fit(
        cls, covariance: Covariance, checks: Checks, doubt: float, freedom: int | None = None
    ) -> Self:
        """Give the degrees of `freedom` if the covariance was fitted to these same rows."""
        target, means, kriged, blocks = vars(checks).values()
        errors, variance = target - means[:, 1], kriged.variance

        with_gls, with_plain = (means + kriged.values).T
        total = covariance.sill + covariance.nugget
        explained = np.clip((total - variance) / (covariance.sill or 1), 0, 1)
        in_gls = Trust.fit(
            target - with_plain, with_gls - with_plain, variance, blocks, explained, freedom
        )
        # Beyond the checked rows kriging fades, so there the two means compete unaided.
        unaided = blend_weight(errors, means[:, 0] - means[:, 1], blocks, prior=0.0)
        in_gls = in_gls.ending_at(min(total, 4 * in_gls.variances[-1] or total), unaided)

        change = _change(in_gls, means, kriged)
        in_kriging = Trust.fit(errors, change, variance, blocks, np.ones(len(errors)), freedom)
        if freedom:  # Whole sites were held out, which says nothing of a site's own rows.
            in_kriging = in_kriging.full_at_a_site(covariance.nugget, variance.min())
        value = means[:, 1] + in_kriging.at(variance) * change
        z = (target - value) / _model_sd(kriged, doubt)
        widening = Widening.fit(z, _signs(value, means, kriged), blocks, freedom)

        blend = cls(in_gls, in_kriging, widening, Spread(doubt))
        if not len(errors):
            return blend
        scale = np.mean(blend.estimate(means, kriged).sd ** 2) / variance.mean()
        spread = Spread(doubt, scale=float(scale))
        if (reach := float(np.quantile(variance, 0.95))) < 0.9 * total:
            far_error = float(np.std(errors - unaided * (means[:, 0] - means[:, 1])))
            spread = replace(spread, variances=[reach, total], floors=[0.0, far_error])
        return replace(blend, spread=spread)

    def estimate(self, means: np.ndarray, kriged: KrigedValues) -> Estimate:
        """Return the estimate of some rows."""
        spread, variance = self.spread, kriged.variance
        value = means[:, 1] + self.in_kriging.at(variance) * _change(self.in_gls, means, kriged)
        sd = _model_sd(kriged, spread.doubt) * self.widening.at(_signs(value, means, kriged))
        floor = np.interp(variance, spread.variances, spread.floors)
        return Estimate(value, means[:, 0].copy(), np.maximum(sd, floor))

    def favouring_gls(self) -> Self:
        """Give a GLS mean that beats the checked one more weight, where that had most of it."""
        weights = self.in_gls.weights
        more = replace(self.in_gls, weights=weights + weights**2 * (1 - weights))
        return replace(self, in_gls=more)

    def widened(self, factor: float) -> Self:
        """Return this blend with wider intervals."""
        widening = replace(self.widening, offset=self.widening.offset + float(np.log(factor)))
        spread = replace(self.spread, scale=self.spread.scale * factor**2)
        return replace(self, widening=widening, spread=spread)

    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays."""
        trust = [asdict(self.in_gls), asdict(self.in_kriging)]
        return {"trust": trust, "widening": asdict(self.widening), "spread": asdict(self.spread)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        in_gls, in_kriging = (Trust(**trust) for trust in state["trust"])
        spread = Spread(**state["spread"])
        return cls(in_gls, in_kriging, Widening(**state["widening"]), spread)


def _model_sd(kriged: KrigedValues, doubt: float) -> np.ndarray:
    return np.sqrt(kriged.variance + doubt * (1 - kriged.weight) ** 2)


def _change(in_gls: Trust, means: np.ndarray, kriged: KrigedValues) -> np.ndarray:
    """Return what the spatial model adds to the plain fit."""
    with_gls, with_plain = (means + kriged.values).T
    return kriged.values[:, 1] + in_gls.at(kriged.variance) * (with_gls - with_plain)


def _signs(value: np.ndarray, means: np.ndarray, kriged: KrigedValues) -> np.ndarray:
    """Return what error size may vary with: remoteness, local noise, level, and models at odds."""
    with_gls, with_plain = (means + kriged.values).T
    gaps = np.column_stack([kriged.values[:, 0], with_gls - with_plain])
    logs = np.log(kriged.variance), np.log(kriged.roughness)
    return np.column_stack([*logs, value, value**2, np.log1p(gaps**2 / kriged.variance[:, None])])
