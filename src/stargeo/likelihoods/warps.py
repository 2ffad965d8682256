"""Scales on which a skewed target has errors that are closer to normal."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

BENDS: dict[str, np.ufunc] = {"none": np.positive, "square root": np.sqrt, "log": np.log}
LEAST_SKEW = 0.2  # A target that is less skewed than this is left as it is.
ROUNDING = 1e-6  # of a warped label, which is a float32 of about 1


@dataclass(frozen=True)
class TargetWarp:
    """warped = (f(value) - centre) / spread, where f is the identity, a square root or a log.

    Above the greatest label the inverse goes on in a straight line, so no tail can explode.
    """

    kind: str
    greatest: float
    shift: float = 0.0  # is added before the log, so that a label of 0 has one
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def candidates(cls, values: np.ndarray) -> list[Self]:
        """Return the warps worth trying, each of which standardises these labels."""
        top, offsets = float(values.max()), values - values.mean()
        warps = [cls("none", top)]
        if values.min() >= 0 and np.mean(offsets**3) > LEAST_SKEW * offsets.std() ** 3:
            usual = float(np.median(values[values > 0]))
            shift = usual / (4 if values.min() == 0 else 100)
            warps += [cls("square root", top), cls("log", top, shift)]
        return [
            replace(warp, centre=float(warp(values).mean()), spread=float(warp(values).std()) or 1)
            for warp in warps
        ]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the warped values."""
        return (BENDS[self.kind](values + self.shift) - self.centre) / self.spread

    def undo(self, warped: np.ndarray) -> np.ndarray:
        """Return the values. Whatever lies at or below a warped 0 is exactly 0."""
        bent = warped.astype(np.float64) * self.spread + self.centre
        if self.kind == "none":
            return np.where(np.abs(bent) <= ROUNDING * min(self.spread, abs(self.centre)), 0, bent)
        top = self.greatest + self.shift
        if self.kind == "log":
            within = np.minimum(bent, np.log(top))
            values = np.exp(within) - self.shift + top * (bent - within)
        else:
            within = np.minimum(bent, np.sqrt(top))
            values = within**2 + 2 * np.sqrt(top) * (bent - within)
        return np.where(warped <= self(np.zeros(1)) + ROUNDING, 0, values)
