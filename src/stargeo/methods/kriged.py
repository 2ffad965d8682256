"""What the methods that add a spatial effect to a mean function have in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stargeo.data.samples import Samples
from stargeo.gp.effect import EffectSettings, SpatialEffect
from stargeo.gp.estimation import Family
from stargeo.gp.predictor import Estimate
from stargeo.methods.interface import Method, Prediction, State
from stargeo.training import Examples, Gls


@dataclass
class KrigedMethod(Method):
    """A mean function plus an NNGP. A subclass fits the mean, and supplies `means`."""

    tasks = ("regression",)
    reports: ClassVar[tuple[str, ...]] = ("stargeo.reporting.gp_plots.write",)

    neighbours: int
    kriging_neighbours: int | str
    covariance: str
    terms: int | str
    anisotropy: bool | str
    trend: str

    def __post_init__(self) -> None:
        family = Family(*map(_unless_auto, (self.covariance, self.anisotropy, self.terms)))
        linear = self.trend == "linear" or (self.trend == "auto" and not self.setup.n_features)
        settings = EffectSettings(
            self.neighbours, _unless_auto(self.kriging_neighbours), family, linear
        )
        self.effect = SpatialEffect(self.setup.space, settings)

    @abstractmethod
    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the mean function without the trend and, if GLS fitted it, a plain fit too."""

    def locate(self, train: Samples, val: Samples) -> Samples:
        """Build the neighbour graph, and return its rows: the training rows, then the others."""
        rows = train.join(val)
        self.effect.locate(rows.coords, len(train))
        return rows

    def gls_examples(self, rows: Samples) -> tuple[Examples, Examples]:
        """Return the training and the validation rows under the current covariance's GLS loss."""
        effect = self.effect
        target = (rows.target - effect.located_trend()).astype(np.float32)
        loss = Gls(target, *effect.decorrelation())
        train, val = (
            Examples(rows.features, loss, r) for r in (effect.train_rows, effect.val_rows)
        )
        return train, val

    def condition(self, rows: Samples) -> None:
        """End a fit: calibrate on the validation rows, then krige from all rows."""
        self.effect.condition(rows.target, *self.means(rows))

    def predict(self, samples: Samples) -> Prediction:
        return _prediction(self.effect.predict(samples.coords, *self.means(samples)))

    def held_out(self, val: Samples) -> Prediction:
        return _prediction(self.effect.held_out)

    def summary(self) -> State:
        covariance = self.effect.summary(self.setup.scaling.target_scale)
        return {"covariance": covariance, "kriging_neighbours": self.effect.predictor.count}


def _prediction(estimate: Estimate) -> Prediction:
    return Prediction(estimate.value[:, None], mean=estimate.mean, sd=estimate.sd)


def _unless_auto(value: Any) -> Any:
    return None if value == "auto" else value
