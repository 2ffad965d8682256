"""A quantile forest (Meinshausen 2006): a row's law is that of the labels that share its leaves."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from stargeo.core.compiled import compiled, in_parallel
from stargeo.core.quantiles import LEVELS, SCORES
from stargeo.learners.ensemble import Ensemble

MOST_VALUES = 512  # to which the labels are rounded; they are spaced so as to keep the tails
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class LeafLabels:
    """A list of the labels in each leaf of some trees."""

    starts: np.ndarray  # (trees, leaves + 1): where each leaf's labels begin in `labels`
    labels: np.ndarray  # uint16 indices into `values`
    values: np.ndarray  # ascending

    @classmethod
    def of(cls, trees: Ensemble, columns: np.ndarray, target: np.ndarray) -> tuple[Ensemble, Self]:
        """Drop labelled rows down the trees. Also return the trees with their leaves numbered."""
        n_trees, n_leaves = trees.leaves.shape[:2]
        trees = replace(trees, leaves=np.tile(np.arange(n_leaves, dtype=np.float32), (n_trees, 1)))
        levels = ndtr(np.linspace(SCORES[0], SCORES[-1], MOST_VALUES))
        values = np.unique(np.quantile(target, levels, method="nearest"))
        nearest = np.searchsorted((values[1:] + values[:-1]) / 2, target).astype(np.uint16)
        leaves = _leaves(trees, columns).T
        starts = np.cumsum([np.bincount(row + 1, minlength=n_leaves + 1) for row in leaves])
        labels = np.concatenate([nearest[np.argsort(row, kind="stable")] for row in leaves])
        return trees, cls(starts.reshape(n_trees, -1).astype(np.int32), labels, values)


def forest_quantiles(forests: list[tuple[Ensemble, LeafLabels]], columns: np.ndarray) -> np.ndarray:
    """Return the quantiles at `LEVELS` of the forests taken as one."""
    values = np.unique(np.concatenate([kept.values for _, kept in forests]))

    def quantiles(part: np.ndarray) -> np.ndarray:
        masses = np.zeros((len(part), len(values)), np.float32)
        for trees, kept in forests:
            places = np.searchsorted(values, kept.values)
            _add_leaves(_leaves(trees, part), kept.starts, kept.labels, places, masses)
        return values[_first_to_reach(masses, LEVELS)]

    parts = np.array_split(columns, len(columns) // ROWS_AT_ONCE + 1)
    return np.concatenate(in_parallel(quantiles, parts))


def _leaves(trees: Ensemble, columns: np.ndarray) -> np.ndarray:
    """Return (rows, trees). With an output for each tree, no two leaves' numbers are added."""
    return trees.outputs(columns, len(trees.leaves)).astype(np.int32, order="C")


@compiled
def _add_leaves(
    leaves: np.ndarray,
    starts: np.ndarray,
    labels: np.ndarray,
    places: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Share each tree's vote among the labels in the row's leaf."""
    for row in range(len(leaves)):
        for tree in range(len(starts)):
            start, end = starts[tree, leaves[row, tree]], starts[tree, leaves[row, tree] + 1]
            share = np.float32(1 / (end - start))
            for entry in range(start, end):
                masses[row, places[labels[entry]]] += share


@compiled
def _first_to_reach(masses: np.ndarray, levels: np.ndarray) -> np.ndarray:
    found = np.empty((len(masses), len(levels)), np.int32)
    for row in range(len(masses)):
        total = 0.0
        for mass in masses[row]:
            total += mass
        place, so_far = 0, np.float64(masses[row, 0])
        for level in range(len(levels)):
            while so_far < levels[level] * total and place + 1 < masses.shape[1]:
                place += 1
                so_far += masses[row, place]
            found[row, level] = place
    return found
