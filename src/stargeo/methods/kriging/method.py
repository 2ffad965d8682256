"""What every method that predicts with a `Kriged` has in common."""

from dataclasses import dataclass

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.gp.blend import Estimate
from stargeo.gp.effect import SpatialEffect
from stargeo.methods.base import Base
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.kriging.kriged import Kriged
from stargeo.methods.kriging.means import PlainFit, restore_mean
from stargeo.methods.kriging.settings import GpSettings

LEAST_ROWS = 12  # for training and validation together


@dataclass
class KrigedMethod(GpSettings, Method):
    """A subclass's `fit` starts with `fit_plain`, and leaves `kriged` ready to predict."""

    tasks = ("regression",)

    def __post_init__(self) -> None:
        self.base = Base(self.setup) if self.setup.n_features else None
        effect = SpatialEffect(self.setup.space, self.effect_settings(bool(self.base)))
        self.kriged = Kriged(PlainFit(self.base), effect)

    def fit_plain(self, train: Samples, val: Samples) -> Samples:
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
        return self._prediction(self.kriged.predict(samples), samples)

    def held_out(self, val: Samples) -> Prediction:
        return self._prediction(self.kriged.effect.held_out, val)

    def stages(self) -> list[Method]:
        return [self.base, self] if self.base else [self]

    def summary(self) -> State:
        effect = self.kriged.effect
        covariance = effect.summary(self.setup.scaling.target_scale)
        return {"covariance": covariance, "kriging_neighbours": effect.predictor.count}

    def state(self) -> State:
        parts = {"base": self.base, **vars(self.kriged)}
        return {name: part and part.state() for name, part in parts.items()}

    def restore(self, state: State) -> None:
        if self.base:
            self.base.restore(state["base"])
        self.kriged.effect.restore(state["effect"])
        self.kriged.mean = restore_mean(state["mean"], self.setup, self.base, state.get("tree"))
        self.kriged.plain = state["plain"] and restore_mean(state["plain"], self.setup, self.base)

    def _prediction(self, estimate: Estimate, samples: Samples) -> Prediction:
        return Prediction(estimate.value[:, None], mean=estimate.mean, sd=estimate.sd)
