"""What every method that predicts with a `Kriged` has in common."""

from abc import abstractmethod
from dataclasses import dataclass

from stargeo.core.errors import StargeoError
from stargeo.core.quantiles import mean_and_sd
from stargeo.core.samples import Samples
from stargeo.gp.blend import Estimate
from stargeo.gp.effect import SpatialEffect
from stargeo.methods.base import Base
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.kriging.kriged import Kriged
from stargeo.methods.kriging.means import PlainFit, restore_mean
from stargeo.methods.kriging.settings import GpSettings
from stargeo.methods.kriging.skew import Skew

LEAST_ROWS = 12  # for training and validation together


@dataclass
class KrigedMethod(GpSettings, Method):
    """It starts from the base learner, with a covariance for its residuals."""

    tasks = ("regression",)

    def __post_init__(self) -> None:
        self.base = Base(self.setup) if self.setup.n_features else None
        effect = SpatialEffect(self.setup.space, self.effect_settings(bool(self.base)))
        self.kriged = Kriged(PlainFit(self.base), effect, self.setup.scaling)

    def fit(self, train: Samples, val: Samples) -> None:
        self.fit_further(train, val, self._fit_plain(train, val))
        self.bounds = self.kriged.bounds

    @abstractmethod
    def fit_further(self, train: Samples, val: Samples, rows: Samples) -> None:
        """Go on from the plain fit to the located `rows`, and leave `kriged` ready to predict."""

    def _fit_plain(self, train: Samples, val: Samples) -> Samples:
        """Fit the base learner, then the covariance of its residuals. Return the located rows."""
        rows = train.join(val)
        if len(rows) < LEAST_ROWS:
            raise StargeoError(
                f"{self.label} needs {LEAST_ROWS} training and validation rows to tell how large "
                f"its errors are, and has {len(rows)}: give more labelled rows, lower split.test, "
                "or use method=ridge, which gives no intervals"
            )
        self.kriged.locate(rows, len(train))
        if self.base:
            self.setup.fit_stage(self.base, train, val)
            self.curves.update(self.base.curves)
        self.kriged.fit_effect(rows)
        return rows

    def predict(self, samples: Samples) -> Prediction:
        return _prediction(self.kriged.predict(samples), self.kriged.skew)

    def held_out(self, val: Samples) -> Prediction:
        return _prediction(self.kriged.effect.held_out, self.kriged.held_out_skew)

    def stages(self) -> list[Method]:
        return [self.base, self] if self.base else [self]

    def summary(self) -> State:
        effect = self.kriged.effect
        covariance = effect.summary(self.setup.scaling.target_scale)
        return {
            "covariance": covariance,
            "kriging_neighbours": effect.predictor.count,
            "linear_share": self.kriged.mean.linear_share,
            "law": "skewed" if self.kriged.skew else "normal",
        }

    def state(self) -> State:
        parts = {"base": self.base, **vars(self.kriged)}
        del parts["scaling"]  # The setup has it.
        return {name: part and part.state() for name, part in parts.items()}

    def restore(self, state: State) -> None:
        if self.base:
            self.base.restore(state["base"])
        self.kriged.effect.restore(state["effect"])
        self.kriged.mean = restore_mean(state["mean"], self.setup, self.base, state.get("tree"))
        self.kriged.plain = state["plain"] and restore_mean(state["plain"], self.setup, self.base)
        self.kriged.skew = state["skew"] and Skew(**state["skew"])
        self.kriged.held_out_skew = state["held_out_skew"] and Skew(**state["held_out_skew"])
        self.bounds = self.kriged.bounds


def _prediction(estimate: Estimate, skew: Skew | None) -> Prediction:
    quantiles = skew.quantiles(estimate) if skew else None
    value, sd = (estimate.value, estimate.sd) if quantiles is None else mean_and_sd(quantiles)
    return Prediction(value[:, None], quantiles=quantiles, mean=estimate.mean, sd=sd)
