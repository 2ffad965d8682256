"""A region's share of the labelled rows."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class RegionRows:
    """Some rows of larger arrays. Features are large, so choosing rows never copies them."""

    features: np.ndarray
    target: np.ndarray  # one for each row of `features`
    index: np.ndarray  # the chosen rows
    cells: np.ndarray  # one for each chosen row
    coords: np.ndarray  # one for each row of `features`
    groups: np.ndarray | None = None  # the polygon or site of each chosen row

    def __len__(self) -> int:
        return len(self.index)

    def where(self, chosen: np.ndarray) -> "RegionRows":
        """Return fewer rows."""
        groups = None if self.groups is None else self.groups[chosen]
        return replace(self, index=self.index[chosen], cells=self.cells[chosen], groups=groups)

    def at_most(self, count: int) -> "RegionRows":
        """Return a repeatable random sample, in the same order."""
        if len(self) <= count:
            return self
        return self.where(np.random.default_rng(0).random(len(self)) < count / len(self))

    def with_features(self, features: np.ndarray) -> "RegionRows":
        """Return these rows alone, with other features, such as the outputs of frozen layers."""
        target, coords = self.target[self.index], self.coords[self.index]
        return RegionRows(features, target, np.arange(len(self)), self.cells, coords, self.groups)

    @property
    def n_groups(self) -> int:
        """The number of independent pieces of evidence."""
        return len(self) if self.groups is None else len(np.unique(self.groups))


@dataclass(frozen=True)
class Evidence:
    """The three sets of rows behind a split.

    Children learn from `train`. Early stopping and every other choice use `tune`. So the test,
    on `judge`, sees rows that had no say in what it tests.
    """

    train: RegionRows
    tune: RegionRows
    judge: RegionRows

    def thinned(self, most_train: int, most_tune: int) -> "Evidence":
        """Return fewer rows to draw a border with. Every judging row stays."""
        return Evidence(self.train.at_most(most_train), self.tune.at_most(most_tune), self.judge)

    def within(self, chosen_cells: np.ndarray) -> "Evidence":
        """Return the rows in the cells that a mask chooses."""
        return Evidence(*(rows.where(chosen_cells[rows.cells]) for rows in vars(self).values()))
