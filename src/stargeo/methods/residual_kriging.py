"""The two-step baseline: a network that ignores correlation, then kriging of its residuals."""

from dataclasses import dataclass

import numpy as np

from stargeo.data.samples import Samples
from stargeo.methods.base import Base
from stargeo.methods.interface import Method, State
from stargeo.methods.kriged import KrigedMethod


@dataclass
class ResidualKriging(KrigedMethod):
    """With no features there is no network, and this is plain kriging around a trend."""

    label = "residual kriging"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.base = Base(self.setup) if self.setup.n_features else None

    def fit(self, train: Samples, val: Samples) -> None:
        self.condition(self.fit_plain(train, val))

    def fit_plain(self, train: Samples, val: Samples) -> Samples:
        """Fit the plain network, then the covariance of its residuals. Return the located rows."""
        rows = self.locate(train, val)
        if self.base:
            self.setup.fit_stage(self.base, train, val)
            self.curves.update(self.base.curves)
        self.effect.fit(rows.target - self.plain(rows))
        return rows

    def plain(self, samples: Samples) -> np.ndarray:
        """Return the plain network's outputs."""
        return self.base.predict(samples).outputs[:, 0] if self.base else np.zeros(len(samples))

    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        return self.plain(samples), None

    def stages(self) -> list[Method]:
        return [self.base, self] if self.base else [self]

    def state(self) -> State:
        return {"base": self.base and self.base.state(), "effect": self.effect.state()}

    def restore(self, state: State) -> None:
        self.effect.restore(state["effect"])
        if self.base:
            self.base.restore(state["base"])
