"""A stack's weights, and how they change with the distance from the nearest label."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from stargeo.core.samples import Samples
from stargeo.methods.evidence import is_clear
from stargeo.methods.reach import ALPHA, FADE, WITNESSES
from stargeo.methods.stacking.folds import Fold, held_rows, thinned
from stargeo.methods.stacking.forecasts import Forecasts, Truth
from stargeo.methods.stacking.member import Member

PRIOR_STRENGTH = 5.0  # A member must gain this much log likelihood to raise its weight e-fold.
LEAST_WEIGHT = 0.02  # A member with less is not worth the time that it takes to map with.
MOST_VALUES = 400_000  # rows times columns of a forecast, beyond which weights hardly move
NEAR_SHARE = 0.75  # The near weights hold alone as far as this share of their rows lie.

# The members that use place, or all members but the best one.
Doubt = Literal["place", "mixing"] | None


@dataclass(frozen=True)
class Evidence:
    """Held-out rows, and the outputs of those members that predicted them."""

    rows: np.ndarray  # among the labelled rows
    samples: Samples  # without features, and with the target in the user's units
    distances: np.ndarray
    outputs: dict[Member, np.ndarray]

    @classmethod
    def of(
        cls, labels: Samples, folds: list[Fold], distances: np.ndarray, members: list[Member]
    ) -> Self:
        """Gather what the members say of the folds."""
        rows = held_rows(folds)
        return cls(rows, labels.take(rows), distances, {m: m.held_out(folds) for m in members})

    def take(self, rows: np.ndarray) -> Self:
        """Return the chosen rows."""
        outputs = {member: each[rows] for member, each in self.outputs.items()}
        return type(self)(self.rows[rows], self.samples.take(rows), self.distances[rows], outputs)

    def without(self, rows: np.ndarray) -> Self:
        """Leave out some of the labelled rows."""
        return self.take(~np.isin(self.rows, rows))

    def thinned(self, n_columns: int) -> Self:
        """Return enough of the rows to find the weights by."""
        every, random = np.arange(len(self.rows)), np.random.default_rng(0)
        return self.take(thinned(every, self.samples.groups, MOST_VALUES // n_columns, random))

    @property
    def truth(self) -> Truth:
        groups = self.samples.groups
        sizes = np.ones(len(self.rows)) if groups is None else np.bincount(groups)[groups]
        return Truth(self.samples.target, 1 / sizes)

    @property
    def farthest(self) -> float:
        """The distance that a few groups reach, and not just one stray one."""
        order, groups = np.argsort(-self.distances, kind="stable"), self.samples.groups
        if groups is not None:
            order = order[np.sort(np.unique(groups[order], return_index=True)[1])]
        return float(self.distances[order[:WITNESSES][-1]]) if len(order) else 0.0


@dataclass(frozen=True)
class Weighing:
    """Each member's law, and the weights and tuning at some distances. Between, they blend."""

    laws: list[np.ndarray]
    distances: np.ndarray  # (knots,) ascending
    weights: np.ndarray  # (knots, members)
    tunings: np.ndarray  # (knots, any)

    @classmethod
    def fit(cls, forecasts: Forecasts, near: Evidence, far: Evidence | None, doubt: Doubt) -> Self:
        """Find the weights beside the labels, far from them, and beyond all evidence.

        What is in `doubt` counts only where its gain passes a test over blocks of the map.
        """
        members = list(near.outputs)
        laws = {m: forecasts.fit_law(outputs, near.truth) for m, outputs in near.outputs.items()}
        # With no features there is nothing to fall back on but kriging's mean.
        safe = [m for m in members if m.place != "needs labels near"]
        safe = safe or [m for m in members if m.label == "kriging"]

        def level(evidence: Evidence, allowed: list[Member]) -> Mixture:
            given = {
                m: forecasts.of(o, laws[m]) for m, o in evidence.outputs.items() if m in allowed
            }
            truth = evidence.truth
            mixture = Mixture.fit(forecasts, given, truth)
            if doubt == "place":
                simpler = [m for m in given if m.place == "ignored"]
            elif doubt == "mixing":
                simpler = [max(given, key=mixture.weights.__getitem__)]
            if not (doubt and 0 < len(simpler) < len(given)):
                return mixture
            rival = Mixture.fit(forecasts, {m: given[m] for m in simpler}, truth)
            gains = rival.losses - mixture.losses
            return mixture if is_clear(members[0].setup, evidence.samples, gains, ALPHA) else rival

        closest = float(np.quantile(near.distances, NEAR_SHARE)) if len(near.rows) else 0.0
        knots, last = [(closest, level(near, members))], near
        if far and len(far.rows):
            knots.append((max(np.median(far.distances), FADE[1] * closest), level(far, members)))
            last = far
        reach = max(near.farthest, last.farthest, knots[-1][0])
        beyond = level(last, safe)
        beyond = replace(beyond, tuning=forecasts.beyond(beyond.tuning))
        knots += [(FADE[0] * reach, knots[-1][1]), (FADE[1] * reach, beyond)]
        weights = [[mixture.weights.get(m, 0.0) for m in members] for _, mixture in knots]
        distances, tunings = zip(*((at, mixture.tuning) for at, mixture in knots), strict=True)
        return cls(list(laws.values()), *map(np.array, (distances, weights, tunings)))

    def at(self, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (rows, members) of weights, and each row's tuning."""
        knots = self.distances + 1e-9 * np.arange(1, len(self.distances) + 1)  # Some may be equal.
        weights, tunings = (
            np.column_stack([np.interp(distances, knots, column) for column in table.T])
            for table in (self.weights, self.tunings)
        )
        return weights, tunings

    def mix(
        self, forecasts: Forecasts, distances: np.ndarray, outputs_of: Callable[[int], np.ndarray]
    ) -> np.ndarray:
        """Return the stack's forecasts. Only members with a weight are asked for their outputs."""
        weights, tunings = self.at(distances)
        used = np.flatnonzero(weights.any(axis=0)).tolist()
        terms = [weights[:, k, None] * forecasts.of(outputs_of(k), self.laws[k]) for k in used]
        return forecasts.tuned(np.sum(terms, axis=0), tunings)


@dataclass(frozen=True)
class Mixture:
    """The weights for one set of held-out rows."""

    weights: dict[Member, float]
    tuning: np.ndarray
    losses: np.ndarray  # of those rows

    @classmethod
    def fit(cls, forecasts: Forecasts, given: dict[Member, np.ndarray], truth: Truth) -> Self:
        """Minimise the summed score, plus the divergence of the weights from the members' prior."""
        table, prior = np.array(list(given.values())), np.log([member.prior for member in given])
        counts = truth.counts / min(forecasts.unit(each, truth) for each in table)

        def cost(logits: np.ndarray) -> tuple[float, np.ndarray]:
            weights = np.exp(logs := log_softmax(logits))
            average, pull = np.tensordot(weights, table, 1), PRIOR_STRENGTH * (logs - prior)
            slopes = forecasts.slopes(average, truth.target) * counts[:, None]
            slopes = np.tensordot(table, slopes, 2) + pull
            loss = forecasts.losses(average, truth.target) @ counts + weights @ pull
            return loss, weights * (slopes - weights @ slopes)

        limits = {"maxiter": 50, "ftol": 1e-6}
        weights = np.exp(log_softmax(minimize(cost, prior, (), "L-BFGS-B", True, options=limits).x))
        weights[weights < LEAST_WEIGHT] = 0
        weights /= weights.sum()
        average = np.tensordot(weights, table, 1)
        tuning = forecasts.fit_tuning(average, truth)
        losses = forecasts.losses(forecasts.tuned(average, tuning[None]), truth.target)
        return cls(dict(zip(given, weights.tolist(), strict=True)), tuning, losses)
