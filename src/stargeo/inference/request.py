"""What a user may ask of each prediction, beyond the layers that it always has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.inference.laws import ValueLaw
from stargeo.methods.prediction import Layer

P_EXCEED = Layer("p_exceed", "probability")


@dataclass(frozen=True)
class Request:
    """The keys of the same names, which `star-run` and `star-predict` share."""

    quantiles: tuple[float, ...] = ()
    exceed: float | None = None
    probability_bands: bool = True

    @classmethod
    def checked(
        cls,
        quantiles: float | Sequence[float] | None = None,
        exceed: float | None = None,
        probability_bands: bool = True,
    ) -> Self:
        """Return the request, or refuse values that make no sense."""
        levels = [] if quantiles is None else np.array(quantiles, object, ndmin=1).tolist()
        for level in levels:
            if not _is_number(level) or not 0 < level < 1:
                raise StargeoError(
                    f"quantiles must lie between 0 and 1, as in [0.05,0.5], and {level!r} does not"
                )
        if exceed is not None and not _is_number(exceed):
            raise StargeoError(f"exceed must be one number in the target's units, not {exceed!r}")
        request = cls(tuple(map(float, levels)), exceed, probability_bands)
        if len(set(request.layers)) < len(request.layers):
            raise StargeoError("quantiles lists a level twice, to six digits: give each once")
        return request

    @property
    def key(self) -> str | None:
        """A key that needs a method with intervals, if one is set."""
        return "quantiles" if self.quantiles else None if self.exceed is None else "exceed"

    @property
    def layers(self) -> list[Layer]:
        """The layers that it adds to a value."""
        layers = [Layer(f"q_{level:g}", "target") for level in self.quantiles]
        return layers if self.exceed is None else [*layers, P_EXCEED]

    def values(self, law: ValueLaw) -> list[np.ndarray]:
        """Return the values of each of `layers`."""
        values = list(law.at(self.quantiles)) if self.quantiles else []
        return values if self.exceed is None else [*values, law.above(self.exceed)]


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
