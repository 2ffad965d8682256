"""Which rows a stack holds out: some beside the labels that remain, and some far from them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from stargeo.core.blocks import at_group_centres, halvings
from stargeo.core.samples import Samples
from stargeo.gp.folds import deal

# With more groups than the first, as many validation groups as the second are evidence enough.
MOST_GROUPS_TO_CROSS_FIT, AMPLE_VAL_GROUPS = 8000, 500
FEWEST_GROUPS = 3  # With fewer, folds can only be of single rows.
FEW_GROUPS = 1200
FOLDS_FOR_FEW, FOLDS_FOR_MANY = 8, 5
PARTS = 4
FAR_FOLDS, FAR_HALVINGS = 4, 4  # The map is cut into 16 blocks, and each fold holds out 4.
ENOUGH_FAR_GROUPS = 600
ROWS_PER_FOLD = 6000  # Large polygons are thinned to about this, as their pixels are much alike.


@dataclass(frozen=True)
class Fold:
    """Rows to learn from, and rows to predict."""

    number: int
    train: np.ndarray
    held: np.ndarray


@dataclass(frozen=True)
class Plan:
    """The folds of some labelled rows. No fold divides a polygon or a site."""

    near: list[Fold]
    far: list[Fold]
    # Each near row's part. A part is scored under weights that the other parts set.
    parts: np.ndarray
    whole: Fold  # It trains on every row.
    # Whether the near folds' models have all rows between them, and so can be the final model.
    keeps_folds: bool

    @classmethod
    def of(cls, rows: Samples, n_train: int, points: np.ndarray, seed: int) -> Self:
        """Plan for the training rows followed by the validation rows."""
        n_groups, every = rows.n_groups, np.arange(len(rows))
        whole = Fold(0, every, every[:0])
        val = rows.take(slice(n_train, None))
        is_ample = n_groups > MOST_GROUPS_TO_CROSS_FIT and val.n_groups >= AMPLE_VAL_GROUPS
        if is_ample or (_is_forecast(rows, n_train) and val.n_groups >= 2 * PARTS):
            parts = deal(points[n_train:], val.groups, PARTS, in_blocks=True)
            return cls([Fold(1, every[:n_train], every[n_train:])], [], parts, whole, False)

        groups = rows.groups if n_groups >= FEWEST_GROUPS else None
        count = FOLDS_FOR_FEW if n_groups <= FEW_GROUPS else FOLDS_FOR_MANY
        dealt = deal(points, groups, count, in_blocks=False)
        most, random = max(ROWS_PER_FOLD, 2 * n_groups), np.random.default_rng(seed)

        def some(chosen: np.ndarray) -> np.ndarray:
            return thinned(every[chosen], groups, most, random)

        near = [Fold(k + 1, some(dealt != k), every[dealt == k]) for k in range(dealt.max() + 1)]
        blocks = enumerate(_blocks_out(points, groups, n_groups), start=len(near) + 1)
        far = [Fold(number, some(~held), some(held)) for number, held in blocks]
        keeps_folds = all(len(fold.train) + len(fold.held) == len(rows) for fold in near)
        return cls(near, far, np.sort(dealt) % PARTS, whole, keeps_folds)

    @property
    def cross_fits(self) -> bool:
        """Whether every row is held out once."""
        return len(self.near) > 1

    @property
    def numbers(self) -> np.ndarray:
        """Each near row's fold, from 0."""
        return np.repeat(np.arange(len(self.near)), [len(fold.held) for fold in self.near])

    @property
    def sizes(self) -> np.ndarray:
        """The number of training rows in each of a member's fits."""
        folds = self.near + self.far + [self.whole] * (not self.keeps_folds)
        return np.array([len(fold.train) for fold in folds], float)


def held_rows(folds: list[Fold]) -> np.ndarray:
    """Return the rows that the folds hold out, one fold after another."""
    return np.concatenate([fold.held for fold in folds])


def thinned(
    rows: np.ndarray, groups: np.ndarray | None, most: int, random: np.random.Generator
) -> np.ndarray:
    """Return at most `most` of the rows, in order. The largest groups lose rows first."""
    if len(rows) <= most:
        return rows
    shuffled = random.permutation(rows)
    if groups is not None:
        turns = pd.Series(shuffled).groupby(groups[shuffled]).cumcount().to_numpy()
        shuffled = shuffled[np.argsort(turns, kind="stable")]
    return np.sort(shuffled[:most])


def _is_forecast(rows: Samples, n_train: int) -> bool:
    """A forecast is validated forward in time, as folds would show it its own future."""
    return rows.time is not None and rows.time[n_train:].min() > rows.time[:n_train].max()


def _blocks_out(points: np.ndarray, groups: np.ndarray | None, n_groups: int) -> list[np.ndarray]:
    """Return which rows each far fold holds out: a block from each quarter of the map."""
    if n_groups < 2**FAR_HALVINGS:
        return []
    blocks = halvings(at_group_centres(points, groups), FAR_HALVINGS)
    folds = (blocks + blocks // FAR_FOLDS) % FAR_FOLDS
    masks = [folds == number for number in np.unique(folds)]
    enough = math.ceil(ENOUGH_FAR_GROUPS * FAR_FOLDS / n_groups)
    return [held for held in masks if held.mean() <= 0.5][:enough]
