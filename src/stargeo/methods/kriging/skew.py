"""A skewed law for amounts, which keeps the predicted mean and never goes below zero.

A value is its mean times `(1 + power * spread * score) ** (1 / power)`, scaled to average 1, and
is 0 where the bracket is negative. A power near 0 gives the log-normal law, 1/3 nearly the gamma
law, and 1 a normal law that is cut off at zero. With a large spread, many values are exactly 0.
"""

import math
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from stargeo.core.quantiles import MASSES, SCORES, crps, normal_quantiles
from stargeo.core.samples import Samples
from stargeo.gp.blend import Estimate
from stargeo.likelihoods.bounds import as_given, possible_range
from stargeo.methods.interface import Scaling, State

# Each parameter's prior centre, prior standard deviation, least value and greatest value.
CENTRES, SDS, LEAST, MOST = np.array(
    [
        (0.0, 0.3, -3.0, 3.0),  # the log of a factor on the normal law's sd
        (0.5, 0.4, 0.0, 1.5),  # That factor grows as the mean to this exponent.
        (0.3, 0.4, 0.02, 1.0),  # the power
        (0.05, 0.1, 0.0, 0.5),  # how much heavier than normal the score's tails are
    ]
).T
LEAST_VARIATION = 0.1  # With a smaller sd over the mean, zero is too far away to skew the errors.
LEAST_MEAN = 0.15  # in sd. Kriging can predict less than zero, and no amount averages that.
ROWS_TO_FIT = 1000


@dataclass(frozen=True)
class Skew:
    """Turns the mean and the sd of a normal law into the quantiles of a skewed one."""

    zero: float  # the standardised value of an amount of 0
    unit: float  # the mean label, counted from `zero`
    level: float  # the same in the user's units
    top: float | None  # in the user's units: 1 for shares, and 100 for percentages
    parameters: np.ndarray  # in the order of `CENTRES`, for all rows or for each

    @classmethod
    def chosen(cls, rows: Samples, unseen: Estimate, scaling: Scaling) -> Self | None:
        """Return the law if the labels are amounts, and it scores better than the normal one.

        `unseen` is of the last rows, and was made without their targets.
        """
        offset, scale = scaling.target_offset, scaling.target_scale
        labels = as_given(rows.target, offset, scale)
        (low, high), unit = possible_range(labels), float(labels.mean() / scale)
        if low < 0 or not unit or not len(unseen.sd) or unseen.sd.mean() < LEAST_VARIATION * unit:
            return None
        top = high if math.isfinite(high) else None
        usual = cls(-offset / scale, unit, float(labels.mean()), top, CENTRES)
        law, gain = usual.fitted(rows.take(slice(-len(unseen.sd), None)), unseen)
        return law if gain > 0 else None

    def fitted(self, rows: Samples, unseen: Estimate) -> tuple[Self, float]:
        """Fit by CRPS under the prior. Also return the log odds over the normal law, roughly."""
        if not len(rows):
            return replace(self, parameters=CENTRES), 0.0
        some = slice(None, None, len(rows) // (ROWS_TO_FIT + 1) + 1)
        rows, unseen = rows.take(some), unseen.take(some)
        normal = crps(normal_quantiles(unseen.value, unseen.sd), rows.target).mean()
        evidence = rows.n_groups

        def cost(surprises: np.ndarray) -> float:
            law = replace(self, parameters=CENTRES + SDS * surprises)
            ratio = crps(law.quantiles(unseen), rows.target).mean() / normal
            return evidence * math.log(ratio) + surprises @ surprises / 2

        limits = np.column_stack([LEAST - CENTRES, MOST - CENTRES]) / SDS[:, None]
        found = minimize(cost, 0 * CENTRES, method="L-BFGS-B", bounds=limits, tol=1e-4)
        parameters = CENTRES + SDS * found.x
        # As in Akaike's criterion, each parameter makes new errors 1 / n larger than these.
        parameters[0] += math.log1p(len(parameters) / evidence)
        return replace(self, parameters=parameters), -float(found.fun)

    def crossed(self, rows: Samples, unseen: Estimate, is_first: np.ndarray) -> Self:
        """Return a law for these very rows, in which each half has the other half's parameters."""
        first, second = (
            self.fitted(rows.take(half), unseen.take(half))[0].parameters
            for half in (is_first, ~is_first)
        )
        return replace(self, parameters=np.where(is_first[:, None], second, first))

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value, in the user's units."""
        return 0.0, self.top or math.inf

    def quantiles(self, estimate: Estimate) -> np.ndarray:
        """Return the standardised quantiles."""
        log_factor, growth, power, tails = self.parameters.T[..., None]
        sd = estimate.sd[:, None] / self.unit
        mean = np.maximum((estimate.value[:, None] - self.zero) / self.unit, LEAST_MEAN * sd)
        spread = np.sqrt(np.log1p((np.exp(log_factor) * sd * mean ** (growth - 1)) ** 2))
        scores = SCORES * (1 + tails * SCORES**2) / (1 + 3 * tails) - np.minimum(spread / 2, 3)
        shape = np.maximum(1 + power * spread * scores, 0) ** (1 / power)
        values = shape * (mean / (shape * MASSES).sum(axis=1, keepdims=True))
        return self.zero + self.unit * np.minimum(values, self.bounds[1] / self.level)

    def state(self) -> State:
        """Return the arguments that build it again."""
        return asdict(self)
