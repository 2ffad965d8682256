"""From members' outputs to forecasts that can be averaged, scored and calibrated.

A forecast has a row for each row: quantiles for values, and log probabilities for classes. A stack
is a weighted average of forecasts, which is then sharpened or widened as its errors ask.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax, softmax, stdtrit

from stargeo.core.quantiles import LEVELS, MASSES, MEDIAN, SCORES, crps, mean_and_sd
from stargeo.likelihoods.warps import TargetWarp
from stargeo.methods.interface import Prediction, Scaling

# What the errors of this many groups show counts as much as what a member says of itself.
GROUPS_FOR_SHAPE, GROUPS_FOR_SPREAD = 100, 60
LEAST_LOG_PROBABILITY = -8.0  # so that no member can veto a class
FREEDOM_PER_GROUP, LEAST_FREEDOM = 0.5, 4
# Held-out blocks share the surveyed area's level, and the ground beyond it need not.
BEYOND = 1.15
NARROWEST, WIDEST = 0.5, 5.0  # factors on a spread
LAW_SD = 1.0  # of the prior on the log of a member's factor on its logits
FACTOR_SD, SHIFT_SD = 0.15, 0.2  # An average of calibrated members should need little more.
LEAST_SHARE_ON_A_BOUND = 0.02
INNER, OUTER = 0.75, 2.0  # normal scores, about those of the 50% and the 95% interval


@dataclass(frozen=True)
class Truth:
    """Held-out labels. The `counts` of a polygon's or a site's rows add up to 1."""

    target: np.ndarray  # class indices, or values in the user's units
    counts: np.ndarray

    def mean(self, losses: np.ndarray) -> float:
        """Return the mean over the groups."""
        return float(losses @ self.counts / self.counts.sum())


class Forecasts(ABC):
    """A `law` turns one member's outputs into forecasts, and a `tuning` corrects an average."""

    @abstractmethod
    def fit_law(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        """Learn from a member's held-out outputs."""

    @abstractmethod
    def of(self, outputs: np.ndarray, law: np.ndarray) -> np.ndarray:
        """Return a member's forecasts."""

    @abstractmethod
    def losses(self, forecasts: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return each row's proper score."""

    @abstractmethod
    def slopes(self, forecasts: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the slopes of `losses` by the forecasts."""

    def unit(self, forecasts: np.ndarray, truth: Truth) -> float:
        """Return the difference in the score that is about as telling as one of log likelihood."""
        return 1.0

    @abstractmethod
    def fit_tuning(self, forecasts: np.ndarray, truth: Truth) -> np.ndarray:
        """Learn from held-out averages."""

    def beyond(self, tuning: np.ndarray) -> np.ndarray:
        """Return the tuning for places that lie farther out than any held-out row."""
        return tuning

    @abstractmethod
    def tuned(self, forecasts: np.ndarray, tunings: np.ndarray) -> np.ndarray:
        """Return calibrated forecasts, given a tuning for each row."""

    @abstractmethod
    def prediction(self, forecasts: np.ndarray) -> Prediction:
        """Return forecasts as a method gives them."""

    def copying(self, prediction: Prediction, outputs: np.ndarray) -> Prediction:
        """Return the prediction with the labels that a member copied, in place of their means."""
        return prediction


@dataclass(frozen=True)
class Quantiles(Forecasts):
    """In the user's units, and scored by the CRPS."""

    warp: TargetWarp
    bounds: tuple[float, float]
    scaling: Scaling

    def fit_law(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        """Return quantiles of the standardised errors: normal ones, as far as rows are few."""
        if outputs.shape[1] == len(LEVELS):
            return SCORES
        errors = (self.warp(truth.target) - outputs[:, 0]) / _sd(outputs)[:, 0]
        n, size = truth.counts.sum(), np.sqrt(np.average(errors**2, weights=truth.counts))
        seen = SCORES.clip(*np.interp([1 / (n + 1), n / (n + 1)], LEVELS, SCORES))
        found = _weighted_quantiles(errors, truth.counts, np.interp(seen, SCORES, LEVELS))
        found += size * (SCORES - seen)
        # The mean stays the member's own, as a shift would be mostly the luck of these rows.
        found -= found @ MASSES
        return (n * found + GROUPS_FOR_SHAPE * size * SCORES) / (n + GROUPS_FOR_SHAPE)

    def of(self, outputs: np.ndarray, law: np.ndarray) -> np.ndarray:
        if outputs.shape[1] != len(LEVELS):
            outputs = outputs[:, :1] + _sd(outputs) * law
        return self.warp.undo(outputs).clip(*self.bounds)

    def losses(self, forecasts: np.ndarray, target: np.ndarray) -> np.ndarray:
        return crps(forecasts, target)

    def slopes(self, forecasts: np.ndarray, target: np.ndarray) -> np.ndarray:
        return 2 * MASSES * ((target[:, None] < forecasts) - LEVELS)

    def unit(self, forecasts: np.ndarray, truth: Truth) -> float:
        return truth.mean(self.losses(forecasts, truth.target)) or 1.0

    def fit_tuning(self, forecasts: np.ndarray, truth: Truth) -> np.ndarray:
        """Return the two `_factors` on the spread, and then the `_margin` of each bound."""
        factors = self._factors(forecasts, truth)
        spread = self._spread(forecasts, factors[None])
        return np.append(factors, [self._margin(spread, truth, bound) for bound in self.bounds])

    def beyond(self, tuning: np.ndarray) -> np.ndarray:
        return np.append(BEYOND * np.maximum(tuning[:2], 1), tuning[2:])

    def tuned(self, forecasts: np.ndarray, tunings: np.ndarray) -> np.ndarray:
        spread = self._spread(forecasts, tunings)
        for bound, margins in zip(self.bounds, tunings[:, 2:].T, strict=True):
            spread[np.abs(spread - bound) <= margins[:, None]] = bound
        return spread

    def prediction(self, forecasts: np.ndarray) -> Prediction:
        quantiles = (forecasts - self.scaling.target_offset) / self.scaling.target_scale
        mean, sd = mean_and_sd(quantiles)
        return Prediction(mean[:, None], quantiles=quantiles, sd=sd)

    def copying(self, prediction: Prediction, outputs: np.ndarray) -> Prediction:
        labels = (self.warp.undo(outputs) - self.scaling.target_offset) / self.scaling.target_scale
        return Prediction(labels, prediction.layers, prediction.quantiles)

    def _factors(self, forecasts: np.ndarray, truth: Truth) -> np.ndarray:
        """Return by how much the middle, and the tails, must spread to cover as they claim."""
        n, median, factors = truth.counts.sum(), forecasts[:, MEDIAN], []
        errors = truth.target - median
        for score in INNER, OUTER:
            low, high = np.searchsorted(SCORES, [-score, score])
            room = np.where(errors > 0, forecasts[:, high], forecasts[:, low]) - median
            needed = np.divide(errors, room, out=np.full(len(room), 2 * WIDEST), where=room != 0)
            needed[errors == 0] = 1
            level = min((LEVELS[high] - LEVELS[low]) * (n + 1) / n, 1)
            [found] = _weighted_quantiles(needed, truth.counts, np.array([level]))
            # The members' own spreads are estimates too, which Student's law allows for.
            student = stdtrit(max(FREEDOM_PER_GROUP * n, LEAST_FREEDOM), LEVELS[high]) / score
            share = n / (n + GROUPS_FOR_SPREAD)
            factors.append(np.clip(found, NARROWEST, WIDEST) ** share * student ** (1 - share))
        return np.array(factors)

    def _margin(self, forecasts: np.ndarray, truth: Truth, bound: float) -> float:
        """Return how near a quantile must be to count as on the bound, if as many labels are.

        An average is above 0 wherever one member is, so it would understate the chance of a 0.
        """
        share = truth.mean(truth.target == bound)
        if share < LEAST_SHARE_ON_A_BOUND:
            return 0.0
        gaps, masses = np.abs(forecasts - bound), truth.counts[:, None] * MASSES
        return _weighted_quantiles(gaps.ravel(), masses.ravel(), np.array([share]))[0]

    def _spread(self, forecasts: np.ndarray, factors: np.ndarray) -> np.ndarray:
        in_tail = np.interp(np.abs(SCORES), (INNER, OUTER), (0, 1))
        factors = factors[:, :1] * (1 - in_tail) + factors[:, 1:2] * in_tail
        median = forecasts[:, MEDIAN, None]
        spread = np.sort(median + factors * (forecasts - median), axis=1).clip(*self.bounds)
        return np.where(np.isin(forecasts, self.bounds), forecasts, spread)


class Probabilities(Forecasts):
    """Scored by the log loss. A law is a factor on the logits, and a tuning also shifts each."""

    def fit_law(self, outputs: np.ndarray, truth: Truth) -> np.ndarray:
        def cost(log_factor: float) -> float:
            losses = self.losses(np.exp(log_factor) * outputs.astype(float), truth.target)
            capped = np.minimum(losses, -LEAST_LOG_PROBABILITY)
            return capped @ truth.counts + (log_factor / LAW_SD) ** 2 / 2

        return np.exp([minimize_scalar(cost, bounds=(-4, 3), options={"xatol": 0.01}).x])

    def of(self, outputs: np.ndarray, law: np.ndarray) -> np.ndarray:
        return _floored(law * outputs)

    def losses(self, forecasts: np.ndarray, target: np.ndarray) -> np.ndarray:
        return -log_softmax(forecasts, axis=1)[np.arange(len(target)), target]

    def slopes(self, forecasts: np.ndarray, target: np.ndarray) -> np.ndarray:
        shares = softmax(forecasts, axis=1)
        shares[np.arange(len(target)), target] -= 1
        return shares

    def fit_tuning(self, forecasts: np.ndarray, truth: Truth) -> np.ndarray:
        """Return the factor, then the shifts. A factor alone would favour the common classes."""
        centre = np.eye(1 + forecasts.shape[1])[0]
        sds = np.where(centre, FACTOR_SD, SHIFT_SD)

        def cost(tuning: np.ndarray) -> tuple[float, np.ndarray]:
            logits, surprises = tuning[0] * forecasts + tuning[1:], (tuning - centre) / sds
            slopes = self.slopes(logits, truth.target) * truth.counts[:, None]
            loss = self.losses(logits, truth.target) @ truth.counts + surprises @ surprises / 2
            return loss, np.append(np.vdot(slopes, forecasts), slopes.sum(axis=0)) + surprises / sds

        return minimize(cost, centre, (), "L-BFGS-B", True, options={"ftol": 1e-5}).x

    def tuned(self, forecasts: np.ndarray, tunings: np.ndarray) -> np.ndarray:
        return _floored(tunings[:, :1] * forecasts + tunings[:, 1:])

    def prediction(self, forecasts: np.ndarray) -> Prediction:
        return Prediction(forecasts.astype(np.float32))


def _floored(logits: np.ndarray) -> np.ndarray:
    return np.logaddexp(log_softmax(logits, axis=1), LEAST_LOG_PROBABILITY)


def _sd(outputs: np.ndarray) -> np.ndarray:
    return outputs[:, 1:] if outputs.shape[1] == 2 else np.ones_like(outputs)


def _weighted_quantiles(values: np.ndarray, counts: np.ndarray, levels: np.ndarray) -> np.ndarray:
    order = np.argsort(values, kind="stable")
    below = (np.cumsum(counts[order]) - counts[order] / 2) / counts.sum()
    return np.interp(levels, below, values[order])
