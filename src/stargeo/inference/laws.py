"""The predictive distributions of some rows, in the user's units."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from stargeo.core import quantiles

INTERVAL = (0.025, 0.975)  # the levels of the layers `lower` and `upper`


@dataclass(frozen=True)
class Law:
    """A distribution for each row."""

    table: np.ndarray  # (rows, parameters)

    def take(self, rows: np.ndarray) -> Self:
        """Return the chosen rows."""
        return replace(self, table=self.table[rows])

    def followed_by(self, others: Sequence["Law"]) -> Self:
        """Return these rows, then those of other laws of the same kind."""
        return replace(self, table=np.concatenate([self.table, *(law.table for law in others)]))


class Shares(Law):
    """The law of a class. Its parameters are each class's probability."""

    def of(self, classes: np.ndarray) -> np.ndarray:
        """Return each row's probability of its own class. In a transfer, that may be a new one."""
        n_rows, n_classes = self.table.shape
        known = classes < n_classes
        return known * self.table[np.arange(n_rows), known * classes]


class ValueLaw(Law, ABC):
    """The law of a value."""

    @abstractmethod
    def at(self, levels: Sequence[float]) -> np.ndarray:
        """Return the quantiles, as (levels, rows)."""

    @abstractmethod
    def above(self, threshold: float) -> np.ndarray:
        """Return the probability of a value strictly above the threshold."""

    @abstractmethod
    def crps(self, truth: np.ndarray) -> np.ndarray:
        """Return each row's continuous ranked probability score."""


class Normal(ValueLaw):
    """Its parameters are the mean and the standard deviation."""

    def at(self, levels: Sequence[float]) -> np.ndarray:
        mean, sd = self.table.T
        return mean + ndtri(levels)[:, None] * sd

    def above(self, threshold: float) -> np.ndarray:
        mean, sd = self.table.T
        return np.where(sd > 0, ndtr(-self._standardised(threshold)), mean > threshold)

    def crps(self, truth: np.ndarray) -> np.ndarray:
        (mean, sd), z = self.table.T, self._standardised(truth)
        density = np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)
        return (truth - mean) * (2 * ndtr(z) - 1) + sd * (2 * density - 1 / np.sqrt(np.pi))

    def _standardised(self, values: np.ndarray | float) -> np.ndarray:
        mean, sd = self.table.T
        return (values - mean) / np.maximum(sd, 1e-100)


@dataclass(frozen=True)
class Tabulated(ValueLaw):
    """Its parameters are those of `core.quantiles`. What lies beyond a bound counts as on it."""

    bounds: tuple[float, float]

    @classmethod
    def within(cls, table: np.ndarray, bounds: tuple[float, float]) -> Self:
        """Return the law of quantiles that may rest on the bounds. The table is changed."""
        for from_the_end, bound in zip((table, table[:, ::-1]), bounds, strict=True):
            if np.isfinite(bound):
                _leave_between_levels(from_the_end, bound)
        return cls(table, bounds)

    def at(self, levels: Sequence[float]) -> np.ndarray:
        return quantiles.at_levels(self.table, levels).clip(*self.bounds).T

    def above(self, threshold: float) -> np.ndarray:
        low, high = self.bounds
        if not low <= threshold < high:
            return np.full(len(self.table), float(threshold < low))
        return quantiles.share_above(self.table, threshold)

    def crps(self, truth: np.ndarray) -> np.ndarray:
        return quantiles.crps(self.table.clip(*self.bounds), truth)


def _leave_between_levels(table: np.ndarray, bound: float) -> None:
    """Let the quantiles that start on a bound leave it where the next two point to.

    They would otherwise leave it at a level, which overstates the chance of more than 0 by up to
    a tenth. Those on the bound are moved beyond it, the last on to the line of those two.
    """
    last = (table == bound).argmin(axis=1) - 1
    rows = np.flatnonzero((last >= 0) & (last < table.shape[1] - 2))
    first, second = (table[rows, last[rows] + step] for step in (1, 2))
    on_line = 2 * first - second
    beyond = np.where((on_line > bound) == (first > bound), bound, on_line)
    table[rows] = np.where(table[rows] == bound, beyond[:, None], table[rows])
