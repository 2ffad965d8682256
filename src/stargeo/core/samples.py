"""The one type that methods learn from and predict for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from stargeo.core.blocks import count_groups

Task = Literal["regression", "classification"]


@dataclass(frozen=True)
class Samples:
    """Rows ready for a method: no gaps, and features and regression targets standardised."""

    features: np.ndarray  # float32, (rows, features) or (rows, steps, features)
    coords: np.ndarray  # float64, (rows, 2), as x and y in the run's `Space`
    target: np.ndarray  # int64 class indices or float32 values; zeros when predicting
    time: np.ndarray | None = None  # float64 period of each row, if the data has one
    # int64: rows of one polygon or site share a number, and are one piece of evidence.
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.coords)

    @property
    def n_groups(self) -> int:
        """The number of independent pieces of evidence."""
        return count_groups(len(self), self.groups)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the chosen rows."""
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})

    def chunks(self, size: int) -> Iterator[Self]:
        """Yield the rows `size` at a time."""
        for start in range(0, len(self), size):
            yield self.take(slice(start, start + size))

    def join(self, other: Self) -> Self:
        """Return these rows followed by the other's."""
        arrays = {k: v for k, v in vars(self).items() if v is not None}
        return replace(self, **{k: np.concatenate([v, vars(other)[k]]) for k, v in arrays.items()})
