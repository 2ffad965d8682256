"""Extremely randomised trees (Geurts et al. 2006), grown by scikit-learn and kept as arrays."""

import math

import numpy as np

from stargeo.learners.ensemble import Ensemble

MOST_ROWS_PER_TREE = 30_000
# A node tries at most this many columns, or more if their values are no more than the second.
MOST_CANDIDATES, MOST_VALUES = 24, 50_000


def n_candidates(n_rows: int, n_columns: int, for_classes: bool) -> int:
    """Return how many columns each node chooses among."""
    wanted = 1.5 * math.sqrt(n_columns) if for_classes else n_columns / 2
    return min(math.ceil(wanted), n_columns, max(MOST_CANDIDATES, MOST_VALUES // n_rows))


def extra_trees(
    columns: np.ndarray,
    target: np.ndarray,
    n_outputs: int,
    n_trees: int,
    leaf_size: int,
    seed: int,
    n_threads: int,
) -> Ensemble:
    """Grow trees for values, or for classes if the target is of integers."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    for_classes, are_many = target.dtype.kind == "i", len(columns) > MOST_ROWS_PER_TREE
    forest = (ExtraTreesClassifier if for_classes else ExtraTreesRegressor)(
        n_trees,
        min_samples_leaf=leaf_size,
        max_features=n_candidates(len(columns), columns.shape[1], for_classes),
        bootstrap=are_many,
        max_samples=MOST_ROWS_PER_TREE if are_many else None,
        random_state=seed % 2**32,
        n_jobs=n_threads,
    )
    return Ensemble.from_forest(forest.fit(columns, target), n_outputs)
