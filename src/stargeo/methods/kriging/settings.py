"""The keys that the kriging methods share. configs/method/nn_gls.yaml explains them."""

from dataclasses import dataclass
from typing import Any

from stargeo.gp.effect import EffectSettings
from stargeo.gp.estimation import Family


@dataclass
class GpSettings:
    """The form of the spatial effect."""

    neighbours: int
    kriging_neighbours: int | str
    covariance: str
    terms: int | str
    anisotropy: bool | str
    trend: str

    def effect_settings(self, has_features: bool) -> EffectSettings:
        """Return the same choices for the GP, to which `auto` is None."""
        family = Family(*map(_unless_auto, (self.covariance, self.anisotropy, self.terms)))
        by_default = False if has_features else None
        linear = by_default if self.trend == "auto" else self.trend == "linear"
        count = _unless_auto(self.kriging_neighbours)
        return EffectSettings(self.neighbours, count, family, linear)


@dataclass
class GlsSettings:
    """How the mean function is fitted by generalised least squares."""

    rounds: int
    restart_rate: float | None
    restart_decay: float
    refits: int


def _unless_auto(value: Any) -> Any:
    return None if value == "auto" else value
