"""The covariance of the exact GP, and its prior.

    k = 1 + linear(features) + smooth(features, place) + short(place) + long(place) + nugget

Each of the three Matern terms has a length for each of its columns. A place is given by its
position along four directions, so those lengths also make the field anisotropic.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

N_DIRECTIONS = 4
N_PLACE_COLUMNS = N_DIRECTIONS + 1  # The last is up, which matters only on the globe.

# The priors are normal on the log scale. Each pair is a median and a standard deviation, for a
# standardised target, standardised features and a map whose extent is 1.
NUGGET, LINEAR, SMOOTH, FIELD = (0.12, 1.2), (0.15, 1.2), (0.25, 1.2), (0.2, 1.0)
SHORT_RANGE, LONG_RANGE, RANGE_OF_SMOOTH = (0.06, 1.0), (0.2, 0.9), (1.0, 0.75)
FEATURE_LENGTH = 2.0, 0.6  # times the square root of the number of features
OWN_LENGTH_SD, DIRECTION_SD = 0.8, 0.5  # of one feature's, and one direction's, about the others'
LEAST_NUGGET = 1e-6


def place_columns(points: np.ndarray) -> np.ndarray:
    """Turn (east, north, up) into columns between which the distances are the same."""
    angles = np.arange(N_DIRECTIONS) * np.pi / N_DIRECTIONS
    along = points[:, :1] * np.cos(angles) + points[:, 1:2] * np.sin(angles)
    return np.column_stack([along / math.sqrt(N_DIRECTIONS / 2), points[:, 2]])


@dataclass(frozen=True)
class Matern:
    """exp(-h) if rough, else (1 + h) exp(-h), where h is the distance in lengths."""

    columns: slice
    is_rough: bool
    variance: float
    lengths: np.ndarray

    def scaled(self, inputs: np.ndarray) -> np.ndarray:
        """Return its columns, counted in lengths."""
        return inputs[:, self.columns] / self.lengths

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the covariance of each pair of rows."""
        h = self._distances(first, second)
        decay = np.exp(math.log(self.variance) - h)
        return decay if self.is_rough else decay + h * decay

    def with_slope(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also return what a column's squared difference multiplies, in the slope by its length."""
        h = self._distances(inputs, inputs)
        decay = np.exp(math.log(self.variance) - h)
        if self.is_rough:
            return decay, np.divide(decay, h, out=np.zeros_like(h), where=h > 0)
        return decay + h * decay, decay

    def _distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return cdist(self.scaled(first), self.scaled(second))


@dataclass(frozen=True)
class Kernel:
    """Its inputs are the features, followed by any `place_columns`."""

    nugget: float
    linear: float  # the variance of each feature's slope
    n_features: int
    terms: list[Matern]

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the covariance of each pair of rows, without the nugget."""
        total = 1 + self.linear_part(first, second)
        for term in self.terms:
            total += term.between(first, second)
        return total

    def linear_part(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the covariance that is due to the slopes."""
        return self.linear * first[:, : self.n_features] @ second[:, : self.n_features].T

    def variance(self, inputs: np.ndarray) -> np.ndarray:
        """Return the variance of each row's value, with the nugget."""
        slopes = self.linear * (inputs[:, : self.n_features] ** 2).sum(axis=1)
        return 1 + slopes + self.nugget + sum(term.variance for term in self.terms)


@dataclass(frozen=True)
class KernelPrior:
    """A kernel's log parameters are `centre + loadings @ draw`, for a standard normal draw.

    They are the nugget, the slopes' variance, and then each term's variance and lengths.
    """

    n_features: int
    forms: list[tuple[slice, bool]]  # each term's columns, and whether it is rough
    centre: np.ndarray
    loadings: np.ndarray

    @classmethod
    def of(cls, n_features: int, has_place: bool) -> Self:
        """Return the prior for inputs of this kind."""
        # For each log parameter: its median, and the sd of each named draw that it depends on.
        entries: list[tuple[float, dict[str, float]]] = []

        def add(name: str, median: float, sd: float, count: int = 1, own: float = 0) -> None:
            kind = "feature" if name == "features" else "direction"
            entries.extend((median, {name: sd, f"{kind} {k}": own}) for k in range(count))

        add("nugget", *NUGGET)
        add("linear", LINEAR[0] / max(n_features, 1), LINEAR[1])
        forms = []
        if n_features:
            forms.append((slice(None), False))
            add("smooth", *SMOOTH)
            length = FEATURE_LENGTH[0] * math.sqrt(n_features / 3)
            add("features", length, FEATURE_LENGTH[1], n_features, OWN_LENGTH_SD)
            add("range of smooth", *RANGE_OF_SMOOTH, N_PLACE_COLUMNS * has_place)
        for name, reach, is_rough in [("short", SHORT_RANGE, True), ("long", LONG_RANGE, False)]:
            if has_place:
                forms.append((slice(n_features, None), is_rough))
                add(name, *FIELD)
                add(f"{name} range", *reach, N_DIRECTIONS, DIRECTION_SD)
                add(f"{name} range", *reach)
        draws = list(dict.fromkeys(name for _, sds in entries for name, sd in sds.items() if sd))
        loadings = np.array([[sds.get(name, 0.0) for name in draws] for _, sds in entries])
        return cls(n_features, forms, np.log([median for median, _ in entries]), loadings)

    def kernel(self, draw: np.ndarray, n_columns: int) -> Kernel:
        """Return the kernel of a draw."""
        nugget, linear, *rest = np.exp(self.centre + self.loadings @ draw)
        terms = []
        for columns, is_rough in self.forms:
            end = 1 + len(range(n_columns)[columns])
            terms.append(Matern(columns, is_rough, rest[0], np.array(rest[1:end])))
            rest = rest[end:]
        return Kernel(nugget + LEAST_NUGGET, linear, self.n_features, terms)
