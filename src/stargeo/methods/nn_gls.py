"""NN-GLS (Zhan and Datta): a network trained on residuals that an NNGP has decorrelated."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from stargeo.data.samples import Samples
from stargeo.methods.interface import State
from stargeo.methods.residual_kriging import ResidualKriging
from stargeo.models.building import load_weights, weights_of
from stargeo.training import Job, TrainingSettings, forward, train_networks

# A restart is smoother, so it is kept unless it loses by more than this share of the loss.
CLEAR_LOSS = 0.02
RESTART_EPOCHS = 4600  # over the square root of the rows: 60 for 6,000 rows, 6 for 600,000


@dataclass
class NnGls(ResidualKriging):
    """Starts from residual kriging, then updates the network and the covariance in turn."""

    label = "NN-GLS"

    rounds: int
    restart_rate: float | None
    restart_decay: float
    refits: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.networks: list[nn.Module] = []  # the mean function is their average

    def fit(self, train: Samples, val: Samples) -> None:
        if not (self.base and self.neighbours):
            return super().fit(train, val)
        rows = self.fit_plain(train, val)
        self.networks = [deepcopy(self.base.network)]
        for turn in range(1, self.rounds + 1):
            settings = self._update_network(rows, turn)
            # This also sets the intercept, which the GLS loss barely constrains.
            self.effect.fit(rows.target - self.means(rows)[0], keep_form=turn < self.rounds)
        self.condition(rows)
        if self.refits:
            self._refit(rows, settings)
            self.effect.recondition(rows.target, *self.means(rows))

    def means(self, samples: Samples) -> tuple[np.ndarray, np.ndarray | None]:
        if not self.networks:
            return super().means(samples)
        outputs = [forward(each, samples.features, self.setup.training) for each in self.networks]
        return np.mean(outputs, axis=0)[:, 0], self.plain(samples)

    def state(self) -> State:
        return {**super().state(), "networks": [weights_of(each) for each in self.networks]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.networks = [self.setup.new_network() for _ in state["networks"]]
        for network, weights in zip(self.networks, state["networks"], strict=True):
            load_weights(network, weights)

    def _update_network(self, rows: Samples, turn: int) -> TrainingSettings:
        """Train on the GLS loss, and return the settings that would repeat what was kept."""
        train, val = self.gls_examples(rows)
        label, seed = f"{self.label} round {turn}", self.setup.seed + turn
        settings = self.setup.training
        [curve] = train_networks([Job(self.networks[0], train, val, seed)], settings, label)
        if self.restart_rate:
            # The plain fit has learnt some of the spatial effect, which is hard to unlearn. Large
            # steps from a new start find a smoother function, if the model can bear them.
            bold = replace(
                settings,
                learning_rate=self.restart_rate,
                weight_decay=self.restart_decay,
                epochs=settings.epochs or math.ceil(RESTART_EPOCHS / math.sqrt(len(train.rows))),
                patience=3 * settings.patience,
            )
            network = self.setup.new_network()
            [new_curve] = train_networks([Job(network, train, val, seed)], bold, label)
            if min(new_curve.val_loss) < (1 + CLEAR_LOSS) * min(curve.val_loss):
                self.networks, curve, settings = [network], new_curve, bold
        self.curves[label] = curve
        return replace(settings, epochs=math.ceil(curve.epoch[np.argmin(curve.val_loss)]))

    def _refit(self, rows: Samples, settings: TrainingSettings) -> None:
        """With all choices made, train copies half as long again, on the validation rows too."""
        train, val = self.gls_examples(rows)
        both = replace(train, rows=np.concatenate([train.rows, val.rows]))
        self.networks = [deepcopy(self.networks[0]) for _ in range(self.refits)]
        jobs = [Job(each, both, None, self.setup.seed + k) for k, each in enumerate(self.networks)]
        shorter = replace(settings, epochs=math.ceil((settings.epochs or 1) / 2), patience=0)
        train_networks(jobs, shorter, f"{self.label} refit")
