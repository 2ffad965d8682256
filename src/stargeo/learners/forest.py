"""`model=forest`: scikit-learn's random forest."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stargeo.core.compiled import compiled
from stargeo.learners.ensemble import Ensemble
from stargeo.learners.objective import Correlated
from stargeo.learners.tabular import Fitting, Tabular
from stargeo.likelihoods import Categorical, Likelihood

MOST_ROWS_PER_TREE = 100_000  # This bounds the saved size and the time to fit.
LEAF_SIZE_FOR_VALUES = 3
GLS_PASSES = 3
SPARE_VOTE = 0.5  # is shared among the classes, so that one without votes has a finite logit


@dataclass
class Forest(Tabular):
    """The average of deep trees. A branch is a new forest for its own rows.

    A forest all but repeats the targets that it learnt, which would leave the methods no residuals
    to read. So it knows those rows by their features, and predicts them out of bag.
    """

    starts_anew = True

    trees: int
    leaf_size: int | None
    likelihood: Likelihood

    def __post_init__(self) -> None:
        self.ensemble: Ensemble | None = None
        self.learnt = np.zeros(0, np.int64)  # the rows' fingerprints, in order
        self.out_of_bag = np.zeros((0, 0), np.uint8)  # for each of them, a bit for each tree

    def outputs(self, columns: np.ndarray) -> np.ndarray:
        n_outputs = self.likelihood.n_outputs
        if self.ensemble is None:
            return np.zeros((len(columns), n_outputs))
        counted = np.ones((len(columns), self.trees), bool)
        if len(self.learnt):
            prints = _fingerprints(columns)
            places = np.searchsorted(self.learnt, prints).clip(max=len(self.learnt) - 1)
            known = self.learnt[places] == prints
            counted[known] = np.unpackbits(self.out_of_bag[places[known]], axis=1, count=self.trees)
        sums = self.ensemble.outputs(columns, n_outputs, counted)
        n_counted = np.count_nonzero(counted, axis=1, keepdims=True)
        if isinstance(self.likelihood, Categorical):
            return np.log((sums + SPARE_VOTE / n_outputs) / (n_counted + SPARE_VOTE))
        return sums / n_counted

    def learn(self, fitting: Fitting) -> None:
        train, best = fitting.train, self.state()
        if fitting.fine_tunes and fitting.val:
            self.check(fitting, 0)
        n_passes = GLS_PASSES if isinstance(train, Correlated) else 1
        for epoch in range(1, min(n_passes, fitting.settings.epochs or n_passes) + 1):
            if isinstance(train, Correlated) and self.ensemble:
                # A Newton step for each row: its target, less what the other rows' residuals
                # predict of its own, weighted by the precision of that prediction.
                outputs = self.outputs(train.columns)
                gradient, curvature = train.derivatives(outputs)
                self._grow(fitting, (outputs - gradient / curvature)[:, 0], curvature[:, 0])
            else:
                self._grow(fitting, train.target)
            if not self.check(fitting, epoch):
                break
            best = self.state()
        self.restore(best)

    def state(self) -> dict[str, Any]:
        ensemble = self.ensemble and vars(self.ensemble)
        return {"ensemble": ensemble, "learnt": self.learnt, "out_of_bag": self.out_of_bag}

    def restore(self, state: dict[str, Any]) -> None:
        self.ensemble = Ensemble(**state["ensemble"]) if state["ensemble"] else None
        self.learnt, self.out_of_bag = state["learnt"], state["out_of_bag"]

    def _grow(
        self, fitting: Fitting, target: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        columns, for_classes = fitting.train.columns, isinstance(self.likelihood, Categorical)
        forest = (RandomForestClassifier if for_classes else RandomForestRegressor)(
            self.trees,
            min_samples_leaf=self.leaf_size or (1 if for_classes else LEAF_SIZE_FOR_VALUES),
            max_features="sqrt" if for_classes else (columns.shape[1] + 1) // 2,
            max_samples=min(len(columns), MOST_ROWS_PER_TREE),
            random_state=fitting.seed % 2**32,
            n_jobs=fitting.n_threads,
        ).fit(columns, target, weights)
        self.ensemble = Ensemble.from_forest(forest, self.likelihood.n_outputs)

        out_of_bag = np.ones((self.trees, len(columns)), bool)
        for left_out, drawn in zip(out_of_bag, forest.estimators_samples_, strict=True):
            left_out[drawn] = False
        prints, rows, copies = np.unique(
            _fingerprints(columns), return_index=True, return_counts=True
        )
        # Features that several rows share name no one row, so every tree predicts them.
        known = (copies == 1) & out_of_bag[:, rows].any(axis=0)
        self.learnt, self.out_of_bag = prints[known], np.packbits(out_of_bag.T[rows[known]], axis=1)


def _fingerprints(columns: np.ndarray) -> np.ndarray:
    """Return 64 bits for each row, which tell it from any row with other features."""
    unsigned_zeros = np.ascontiguousarray(columns + 0.0, np.float32)
    return _hash_rows(unsigned_zeros.view(np.uint32)).view(np.int64)


@compiled
def _hash_rows(words: np.ndarray) -> np.ndarray:
    hashes = np.ones(len(words), np.uint64)
    for row in range(len(words)):
        for word in words[row]:
            mixed = (hashes[row] ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
            hashes[row] = mixed ^ (mixed >> np.uint64(32))
    return hashes
