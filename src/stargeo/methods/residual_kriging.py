"""The two-step baseline: a network that ignores correlation, then kriging of its residuals."""

from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from stargeo.core.blocks import count_groups
from stargeo.core.samples import Samples
from stargeo.methods.base import Base
from stargeo.methods.committee import Committee
from stargeo.methods.interface import Method, State
from stargeo.methods.kriged import KrigedMethod, needs_folds
from stargeo.training import Examples


@dataclass
class ResidualKriging(KrigedMethod):
    """With no features there is no network, and this is plain kriging around a trend."""

    label = "residual kriging"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.base = Base(self.setup) if self.setup.n_features else None
        self.committees: list[Committee] = []  # on few rows: the plain one, then any by GLS

    def fit(self, train: Samples, val: Samples) -> None:
        rows = self.fit_plain(train, val)
        if needs_folds(train, val):
            self.cross_fit(train, val)
        else:
            self.condition(rows)

    def fit_plain(self, train: Samples, val: Samples) -> Samples:
        """Fit the plain network, then the covariance of its residuals. Return the located rows."""
        rows = self.locate(train, val)
        if self.base:
            self.setup.fit_stage(self.base, train, val)
            self.curves.update(self.base.curves)
        self.effect.fit(rows.target - self.plain(rows))
        return rows

    def fit_folds(self, rows: Samples, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        mean = np.zeros(len(rows))
        if self.base:
            setup, every = self.setup, self.setup.examples(rows)

            def examples(train: np.ndarray, val: np.ndarray) -> tuple[Examples, Examples]:
                return replace(every, rows=train), replace(every, rows=val)

            networks = [self.new_network(fold) for fold in range(folds.max() + 1)]
            committee = Committee.train(setup, networks, rows, folds, examples, setup.training)
            self.committees = [committee]
            committee.shrink(*_slope(rows, committee.unseen(rows, folds)))
            mean = committee.unseen(rows, folds)
        self.effect.fit(rows.target - mean)
        return mean, None

    def new_network(self, number: int) -> nn.Module:
        """Return one of several networks that start from different weights."""
        return replace(self.setup, seed=self.setup.seed + number).new_network()

    def plain(self, samples: Samples) -> np.ndarray:
        """Return the plain network's outputs."""
        return self.base.predict(samples).outputs[:, 0] if self.base else np.zeros(len(samples))

    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        if not self.committees:
            return self.plain(samples), None
        mean, plain = self.members(samples)
        return mean.mean(axis=1), None if plain is None else plain.mean(axis=1)

    def members(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        if not self.committees:
            return self.means(samples)
        *plain, mean = (committee.answers(samples) for committee in self.committees)
        return mean, plain[0] if plain else None

    def stages(self) -> list[Method]:
        return [self.base, self] if self.base else [self]

    def state(self) -> State:
        return {
            "base": self.base and self.base.state(),
            "effect": self.effect.state(),
            "committees": [each.state() for each in self.committees],
        }

    def restore(self, state: State) -> None:
        self.effect.restore(state["effect"])
        self.committees = [Committee.from_state(self.setup, s) for s in state.get("committees", [])]
        if self.base:
            self.base.restore(state["base"])


def _slope(rows: Samples, mean: np.ndarray) -> tuple[float, float]:
    """Return the least squares slope of the target on a mean function, and its variance."""
    mean, target = mean - mean.mean(), rows.target - rows.target.mean()
    spread = np.mean(mean**2) or 1.0
    slope = np.mean(mean * target) / spread
    noise = np.mean((target - slope * mean) ** 2)
    return float(slope), float(noise / spread / count_groups(len(rows), rows.groups))
