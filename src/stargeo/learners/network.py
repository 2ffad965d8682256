"""A torch module as a learner. It branches along its top-level children."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from torch import nn

from stargeo.learners.interface import Learner, Lesson
from stargeo.models.branches import fork, frozen, is_chain, layers_of, shared_layers
from stargeo.models.building import load_weights, weights_of
from stargeo.training import History, Job, TrainingSettings, forward, train_networks

# Without early stopping: the rows seen for each polygon, and weight decay times their number.
ROWS_PER_POLYGON, DECAY, MOST_DECAY = 5000, 20.0, 0.5
RESTART_EPOCHS = 4600  # over the square root of the rows: 60 for 6,000 rows, 6 for 600,000


@dataclass(eq=False)
class Network(Learner):
    """Its first `n_shared` layers belong to the network that it branched from."""

    module: nn.Module
    settings: TrainingSettings  # which say on what engine and device it runs
    n_shared: int = 0

    @classmethod
    def fit(
        cls, lessons: Sequence[Lesson], settings: TrainingSettings, label: str
    ) -> list[History]:
        networks = [cast(Network, lesson.learner) for lesson in lessons]
        jobs = [
            Job(network.module, lesson.train, lesson.val, lesson.seed, lesson.fine_tunes)
            for network, lesson in zip(networks, lessons, strict=True)
        ]
        with frozen([layer for each in networks for layer in each._layers[: each.n_shared]]):
            return train_networks(jobs, settings, label)

    def predict(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        return forward(self.module, features, self.settings, rows)

    def branch(self, n_shared: int = 0) -> Self:
        return replace(self, module=fork(self.module, n_shared), n_shared=n_shared)

    def state(self) -> dict[str, Any]:
        return weights_of(self.module)

    def restore(self, state: dict[str, Any]) -> None:
        load_weights(self.module, state)

    def shared_layers(self, share: float) -> int:
        return shared_layers(self.module, share)

    def cut(self, n_shared: int) -> tuple[Learner | None, Learner]:
        if not (n_shared and is_chain(self.module)):
            return None, self
        return self._part(0, n_shared), self._part(n_shared, None)

    @classmethod
    def predict_branches(cls, branches: Sequence[Self], features: np.ndarray) -> np.ndarray:
        """Layers that the branches share run once."""
        cuts = sorted({branch.n_shared for branch in branches} - {0})
        done: dict[tuple[int, ...], np.ndarray] = {}
        outputs = []
        for branch in branches:
            values, start = features, 0
            for cut in (cut for cut in cuts if cut <= branch.n_shared and is_chain(branch.module)):
                if (key := tuple(map(id, branch._layers[:cut]))) not in done:
                    done[key] = branch._part(start, cut).predict(values)
                values, start = done[key], cut
            outputs.append(branch.cut(start)[1].predict(values))
        return np.stack(outputs, axis=1)

    def without_stopping(
        self, settings: TrainingSettings, n_rows: int, n_groups: int
    ) -> TrainingSettings:
        """Weight decay holds the network back instead."""
        epochs = settings.epochs or math.ceil(ROWS_PER_POLYGON * n_groups / n_rows)
        if (decay := settings.weight_decay) is None:
            decay = min(DECAY / n_groups, MOST_DECAY)
        return replace(settings, epochs=epochs, weight_decay=decay, patience=0)

    def for_restart(
        self, settings: TrainingSettings, n_rows: int, rate: float, decay: float
    ) -> TrainingSettings:
        """Large steps from a new start find a smoother function, if the model can bear them."""
        epochs = settings.epochs or math.ceil(RESTART_EPOCHS / math.sqrt(n_rows))
        patience = 3 * settings.patience
        return replace(
            settings, learning_rate=rate, weight_decay=decay, epochs=epochs, patience=patience
        )

    @property
    def _layers(self) -> list[nn.Module]:
        return layers_of(self.module)

    def _part(self, start: int, stop: int | None) -> "Network":
        return Network(nn.Sequential(*self._layers[start:stop]), self.settings)
