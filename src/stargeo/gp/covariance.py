"""Covariance functions: a sum of Matern terms, each with its own range and shape, plus a nugget."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

# Each kind is (1 + a h + b h^2) exp(-h), where h = c * distance / range. These are a, b and c.
KINDS = {
    "exponential": (0.0, 0.0, 1.0),
    "matern32": (1.0, 0.0, math.sqrt(3)),
    "matern52": (1.0, 1 / 3, math.sqrt(5)),
}


@dataclass(frozen=True)
class Term:
    """One Matern covariance between points (east, north, ...).

    An anisotropic term reaches `ratio` times as far along its long axis as across it, and `range`
    is the geometric mean of the two. Its `stretch` is log(ratio) * (cos 2t, sin 2t), for a long
    axis at t anticlockwise from east: unlike the angle itself, that is smooth near isotropy.
    Along any further axes, such as up or a scaled time, it reaches as far as `range`.
    """

    kind: str
    variance: float
    range: float
    stretch: tuple[float, float] | None = None

    @property
    def ratio(self) -> float:
        """Return the longest range over the shortest."""
        return math.exp(math.hypot(*self.stretch or (0, 0)))

    @property
    def azimuth(self) -> float:
        """Return the direction of the long axis, in degrees clockwise from north."""
        along, across = self.stretch or (0, 0)
        return (90 - math.degrees(math.atan2(across, along)) / 2) % 180

    def metric(self) -> tuple[float, float, float, float]:
        """Return the coefficients of dx^2, dy^2, dx dy and each further axis's dz^2 in h^2."""
        along, across = self.stretch or (0, 0)
        size = math.hypot(along, across)
        even, odd = math.cosh(size), math.sinh(size) / size if size else 1.0
        unit = (KINDS[self.kind][2] / self.range) ** 2
        xx, yy, xy = even - odd * along, even + odd * along, -2 * odd * across
        return unit * xx, unit * yy, unit * xy, unit

    def at(self, offsets: np.ndarray) -> np.ndarray:
        """Return the covariance of points that lie `offsets` (..., axes) apart."""
        dx, dy, *further = np.moveaxis(offsets, -1, 0)
        xx, yy, xy, zz = self.metric()
        h = np.sqrt(xx * dx**2 + yy * dy**2 + xy * dx * dy + zz * sum(dz**2 for dz in further))
        a, b, _ = KINDS[self.kind]
        return self.variance * (1 + a * h + b * h**2) * np.exp(-h)


@dataclass(frozen=True)
class Covariance:
    """Rows at one site share the terms. Each row has a nugget of its own."""

    terms: tuple[Term, ...]
    nugget: float

    @property
    def sill(self) -> float:
        """Return the variance of the spatial effect, without the nugget."""
        return sum(term.variance for term in self.terms)

    def at(self, offsets: np.ndarray) -> np.ndarray:
        """Return the covariance of distinct rows that lie `offsets` (..., axes) apart."""
        return sum((term.at(offsets) for term in self.terms), np.zeros(offsets.shape[:-1]))

    def scaled(self, factor: float) -> Self:
        """Return this covariance times a factor."""
        terms = tuple(replace(term, variance=term.variance * factor) for term in self.terms)
        return replace(self, terms=terms, nugget=self.nugget * factor)

    def table(self) -> np.ndarray:
        """Return a row per term for compiled code: variance, the metric, then a and b."""
        rows = [(term.variance, *term.metric(), *KINDS[term.kind][:2]) for term in self.terms]
        return np.array(rows, dtype=np.float64).reshape(-1, 7)

    def parameters(self) -> np.ndarray:
        """Return what is fitted: log nugget, then each term's log variance, log range, stretch."""
        values = [math.log(self.nugget)]
        for term in self.terms:
            values += [math.log(term.variance), math.log(term.range), *(term.stretch or ())]
        return np.array(values)

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """Undo `parameters`, keeping the kinds of the terms and which of them are anisotropic."""
        values = iter(parameters.tolist())
        nugget, terms = math.exp(next(values)), []
        for term in self.terms:
            variance, reach = math.exp(next(values)), math.exp(next(values))
            stretch = (next(values), next(values)) if term.stretch else None
            terms.append(Term(term.kind, variance, reach, stretch))
        return replace(self, terms=tuple(terms), nugget=nugget)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo `dataclasses.asdict`."""
        terms = [Term(**term) for term in state["terms"]]
        return cls(tuple(terms), state["nugget"])
