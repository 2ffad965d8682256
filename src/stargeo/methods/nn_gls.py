"""NN-GLS (Zhan and Datta): a network trained on residuals that an NNGP has decorrelated."""

from dataclasses import dataclass

import numpy as np

from stargeo.data.samples import Samples
from stargeo.methods.interface import State
from stargeo.methods.residual_kriging import ResidualKriging
from stargeo.models.building import load_weights, weights_of
from stargeo.training import Job, forward, train_networks


@dataclass
class NnGls(ResidualKriging):
    """Starts from residual kriging, then updates the network and the covariance in turn."""

    label = "NN-GLS"

    rounds: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.network = self.setup.new_network() if self.base and self.neighbours else None

    def fit_effect(self, rows: Samples) -> None:
        super().fit_effect(rows)
        if self.network is None or self.base is None:
            return
        load_weights(self.network, weights_of(self.base.network))
        for turn in range(1, self.rounds + 1):
            train, val = self.gls_examples(rows)
            job = Job(self.network, train, val, self.setup.seed + turn)
            label = f"{self.label} round {turn}"
            [self.curves[label]] = train_networks([job], self.setup.training, label)
            # This also sets the intercept, which the GLS loss barely constrains.
            self.effect.fit(rows.target - self.means(rows)[0], keep_form=turn < self.rounds)

    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        if self.network is None:
            return super().means(samples)
        outputs = forward(self.network, samples.features, self.setup.training)
        return outputs[:, 0], self.plain(samples)

    def state(self) -> State:
        network = None if self.network is None else weights_of(self.network)
        return {**super().state(), "network": network}

    def restore(self, state: State) -> None:
        super().restore(state)
        if self.network is not None:
            load_weights(self.network, state["network"])
