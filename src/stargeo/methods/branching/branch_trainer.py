"""Training and scoring the branches that might grow from one network."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from stargeo.methods.branching.rows import Evidence, RegionRows
from stargeo.methods.interface import Setup
from stargeo.models.branches import fork, frozen, is_chain, layers_of
from stargeo.training import Examples, Job, train_networks

MOST_TRUNK_BYTES = 2 << 30


class BranchTrainer:
    """Branches of `network` that share its first `n_shared` layers, on one region's rows.

    The shared layers run once, here. `rows` then hold their outputs in place of the features.
    """

    def __init__(
        self, setup: Setup, network: nn.Module, n_shared: int, rows: Evidence, is_new: bool = False
    ) -> None:
        self._is_trained = not is_new
        self.setup, self.network, self.n_shared, self.rows = setup, network, n_shared, rows
        self._cut = n_shared if is_chain(network) else 0
        if self._cut:
            self.rows = Evidence(*map(self._through_trunk, vars(rows).values()))

    def fork(self) -> nn.Module:
        """Return a new branch that starts as the bench's network."""
        return fork(self.network, self.n_shared)

    def train(
        self, branches: list[nn.Module], shares: list[Evidence], epochs: int, label: str
    ) -> None:
        """Train each branch's own layers on its share of `rows`, side by side."""
        details = self.setup.seed, self._is_trained
        jobs = [
            Job(self._own(branch), self._examples(rows.train), self._examples(rows.tune), *details)
            for branch, rows in zip(branches, shares, strict=True)
        ]
        with frozen(layers_of(self.network)[self._cut : self.n_shared]):
            train_networks(jobs, replace(self.setup.training, epochs=epochs), label)

    def outputs(self, branch: nn.Module, rows: RegionRows) -> np.ndarray:
        """Return a branch's outputs for some of `rows`."""
        if not len(rows):
            return np.zeros((0, self.setup.n_outputs), np.float32)
        return self.setup.forward(self._own(branch), rows.features, rows.index)

    def losses(self, branch: nn.Module, rows: RegionRows) -> np.ndarray:
        """Return each row's loss under a branch."""
        return row_losses(self.outputs(branch, rows), rows.target[rows.index])

    def _own(self, branch: nn.Module) -> nn.Module:
        return nn.Sequential(*layers_of(branch)[self._cut :]) if self._cut else branch

    def _examples(self, rows: RegionRows) -> Examples:
        return Examples(rows.features, self.setup.loss(rows.target), rows.index)

    def _through_trunk(self, rows: RegionRows) -> RegionRows:
        trunk = nn.Sequential(*layers_of(self.network)[: self._cut])
        one = self.setup.forward(trunk, rows.features[:1])
        rows = rows.at_most(MOST_TRUNK_BYTES // one.nbytes)
        if not len(rows):
            return rows.with_features(one[:0])
        return rows.with_features(self.setup.forward(trunk, rows.features, rows.index))


def row_losses(outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return cross-entropies for class indices, and squared errors for values."""
    if target.dtype.kind == "f":
        return (outputs[:, 0] - target) ** 2
    logits, labels = torch.from_numpy(outputs), torch.from_numpy(target)
    return nn.functional.cross_entropy(logits, labels, reduction="none").numpy()
