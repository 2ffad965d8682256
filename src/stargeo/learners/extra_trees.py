"""Extremely randomised trees (Geurts et al. 2006), grown by scikit-learn and kept as arrays."""

import math

import numpy as np

from stargeo.learners.ensemble import Ensemble

MOST_ROWS_PER_TREE = 30_000
MOST_CANDIDATES = 24


def n_candidates(n_columns: int, for_classes: bool) -> int:
    """Return how many columns each node chooses among."""
    wanted = 1.5 * math.sqrt(n_columns) if for_classes else n_columns / 2
    return min(math.ceil(wanted), n_columns, MOST_CANDIDATES)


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
        max_features=n_candidates(columns.shape[1], for_classes),
        bootstrap=are_many,
        max_samples=MOST_ROWS_PER_TREE if are_many else None,
        random_state=seed % 2**32,
        n_jobs=n_threads,
    )
    return Ensemble.from_forest(forest.fit(columns, target), n_outputs)
