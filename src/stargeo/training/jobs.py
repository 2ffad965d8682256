"""What goes into the training loop, and what comes out."""

from dataclasses import dataclass, field

import numpy as np
from torch import nn

from stargeo.training.losses import Loss


@dataclass(frozen=True)
class TrainingSettings:
    """The `training` section of the config, and the device."""

    epochs: int | None = None  # the most to run; None suits it to the number of rows
    batch_size: int | None = None  # None suits it to the number of rows
    learning_rate: float = 0.01
    weight_decay: float | None = None  # None suits it to the number of rows
    patience: int = 6  # checks without progress before the rate drops; 0 never stops early
    engine: str = "auto"
    device: str = "cpu"


@dataclass(frozen=True)
class Examples:
    """Some `rows` of a feature array and of a loss's arrays. Nothing is copied."""

    features: np.ndarray  # float32, (all rows, features) or (all rows, steps, features)
    loss: Loss
    rows: np.ndarray  # int64; `Gls` is quickest if consecutive ones lie close together

    def arrays_differ_from(self, other: "Examples") -> bool:
        return self.features is not other.features or self.loss is not other.loss


@dataclass(frozen=True)
class Job:
    """A network to train in place. It ends with the weights that did best on `val`."""

    network: nn.Module
    train: Examples
    val: Examples | None
    seed: int
    fine_tunes: bool = False  # Only then are its starting weights worth keeping.


@dataclass
class History:
    """The learning curve: one entry per check."""

    epoch: list[float] = field(default_factory=list)
    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
