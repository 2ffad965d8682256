"""Training and scoring the branches that might grow from one learner."""

from dataclasses import replace

import numpy as np

from stargeo.learners import Learner, Lesson, teach
from stargeo.methods.branching.rows import Evidence, RegionRows
from stargeo.methods.interface import Setup
from stargeo.training import Examples

MOST_TRUNK_BYTES = 2 << 30


class BranchTrainer:
    """Branches of `parent` that share its first `n_shared` layers, on one region's rows.

    The shared layers run once, here. `rows` then hold their outputs in place of the features.
    """

    def __init__(
        self, setup: Setup, parent: Learner, n_shared: int, rows: Evidence, is_new: bool = False
    ) -> None:
        self.setup, self.parent, self.n_shared, self.rows = setup, parent, n_shared, rows
        self._is_trained = not is_new
        if trunk := parent.cut(n_shared)[0]:
            self.rows = Evidence(*(_through(trunk, part) for part in vars(rows).values()))

    def fork(self) -> Learner:
        """Return a new branch that starts as the parent."""
        return self.parent.branch(self.n_shared)

    def train(
        self, branches: list[Learner], shares: list[Evidence], epochs: int, label: str
    ) -> None:
        """Train each branch's own layers on its share of `rows`, side by side."""
        lessons = [
            Lesson(
                self._own_layers(branch),
                self._examples(rows.train),
                self._examples(rows.tune),
                self.setup.seed,
                fine_tunes=self._is_trained,
            )
            for branch, rows in zip(branches, shares, strict=True)
        ]
        teach(lessons, replace(self.setup.training, epochs=epochs), label)

    def outputs(self, branch: Learner, rows: RegionRows) -> np.ndarray:
        """Return a branch's outputs for some of `rows`."""
        if not len(rows):
            return np.zeros((0, self.setup.n_outputs), np.float32)
        return self._own_layers(branch).predict(rows.features, rows.index)

    def losses(self, branch: Learner, rows: RegionRows) -> np.ndarray:
        """Return each row's loss under a branch."""
        return self.setup.likelihood.row_losses(self.outputs(branch, rows), rows.target[rows.index])

    def _own_layers(self, branch: Learner) -> Learner:
        return branch.cut(self.n_shared)[1]

    def _examples(self, rows: RegionRows) -> Examples:
        return Examples(rows.features, self.setup.likelihood.loss(rows.target), rows.index)


def _through(trunk: Learner, rows: RegionRows) -> RegionRows:
    one = trunk.predict(rows.features[:1])
    rows = rows.at_most(MOST_TRUNK_BYTES // one.nbytes)
    return rows.with_features(trunk.predict(rows.features, rows.index) if len(rows) else one[:0])
