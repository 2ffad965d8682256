"""A mean function for few rows: the average of networks that each leave one fold out.

A network nearly interpolates a small sample, so its own residuals say little of its errors. Here
every row has a member that never saw it, and the covariance is fitted to those residuals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import nn

from stargeo.core.samples import Samples
from stargeo.methods.interface import Setup, State
from stargeo.models.building import load_weights, weights_of
from stargeo.training import Examples, Job, TrainingSettings, train_networks

SHARE_SD = 0.4  # of the prior on the share, which centres on 1


@dataclass
class Committee:
    """A member's answer is `level + share * (output - centre)`."""

    setup: Setup
    networks: list[nn.Module]
    centres: np.ndarray
    level: float
    share: float = 1.0

    @classmethod
    def train(
        cls,
        setup: Setup,
        networks: list[nn.Module],
        rows: Samples,
        folds: np.ndarray,
        examples: Callable[[np.ndarray, np.ndarray], tuple[Examples, Examples]],
        settings: TrainingSettings,
        fine_tunes: bool = False,
    ) -> Self:
        """Member k never sees fold k, stops early by the fold after it, and learns from the rest.

        `examples` puts the rows to learn from, and those to stop by, under a loss.
        """
        jobs = []
        for fold, network in enumerate(networks):
            after = (folds - fold) % len(networks)
            parts = examples(np.flatnonzero(after > 1), np.flatnonzero(after == 1))
            jobs.append(Job(network, *parts, setup.seed + fold, fine_tunes))
        train_networks(jobs, settings, "folds")
        centres = [setup.forward(each, rows.features).mean(dtype=float) for each in networks]
        return cls(setup, networks, np.array(centres), float(rows.target.mean()))

    def answers(self, samples: Samples) -> np.ndarray:
        """Return a column for each member."""
        outputs = np.hstack([self.setup.forward(each, samples.features) for each in self.networks])
        return self.level + self.share * (outputs - self.centres)

    def unseen(self, rows: Samples, folds: np.ndarray) -> np.ndarray:
        """Return each row's answer from the member that never saw it."""
        return self.answers(rows)[np.arange(len(rows)), folds]

    def shrink(self, slope: float, variance: float) -> None:
        """Keep as much as carried over, given the slope of the target on the unseen answers.

        A slope that is uncertain leaves the networks as they are.
        """
        self.share = float(np.clip(1 + (slope - 1) / (1 + variance / SHARE_SD**2), 0, 1))

    def state(self) -> State:
        """Return JSON values and arrays."""
        numbers = {"centres": self.centres, "level": self.level, "share": self.share}
        return {"networks": [weights_of(each) for each in self.networks], **numbers}

    @classmethod
    def from_state(cls, setup: Setup, state: State) -> Self:
        """Undo `state`."""
        networks = networks_from(setup, state["networks"])
        return cls(setup, networks, state["centres"], state["level"], state["share"])


def networks_from(setup: Setup, saved: list[State]) -> list[nn.Module]:
    """Return a network for each set of weights."""
    networks = [setup.new_network() for _ in saved]
    for network, weights in zip(networks, saved, strict=True):
        load_weights(network, weights)
    return networks
