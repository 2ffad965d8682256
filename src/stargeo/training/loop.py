"""The training loop: Adam with a decaying rate and early stopping."""

import copy
import math
from collections.abc import Sequence

import numpy as np
from torch import nn
from tqdm import tqdm

from stargeo.errors import StargeoError
from stargeo.training import autograd
from stargeo.training.jobs import History, Job, TrainingSettings

RATE_DROP = 0.3
MOST_DROPS = 3


def train_networks(jobs: Sequence[Job], settings: TrainingSettings, label: str) -> list[History]:
    """Train independent networks, each in place. `label` names the progress bar."""
    return [_train(job, settings, label) for job in jobs]


def forward(
    network: nn.Module,
    features: np.ndarray,
    settings: TrainingSettings,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Return the outputs of a network, or of any run of its layers, for all or some rows."""
    return autograd.forward(network, features if rows is None else features[rows])


def _train(job: Job, settings: TrainingSettings, label: str) -> History:
    n_rows = len(job.train.rows)
    batch_size = settings.batch_size or int(np.clip(2 ** round(math.log2(n_rows / 32)), 32, 1024))
    epochs = settings.epochs or int(np.clip(20_000_000 // n_rows, 8, 200))
    engine = autograd.AutogradEngine(job, settings)
    random = np.random.default_rng(job.seed)
    history = History()
    best_loss = engine.evaluate(job.val) if job.val else math.inf
    best_weights = copy.deepcopy(job.network.state_dict())
    drops = stalled = 0
    for epoch in tqdm(range(epochs), desc=label, leave=False, disable=None):
        decay = RATE_DROP**drops * (1 + math.cos(math.pi * epoch / epochs)) / 2
        order = random.permutation(job.train.rows)
        train_loss = engine.descend(order, batch_size, settings.learning_rate * decay)
        if not math.isfinite(train_loss):
            raise StargeoError(f"the loss of {label} turned NaN: lower training.learning_rate")
        val_loss = engine.evaluate(job.val) if job.val else train_loss
        history.epoch.append(epoch + 1)
        history.train_loss.append(train_loss)
        history.val_loss.append(val_loss)
        stalled += 1
        if val_loss < best_loss:
            best_loss, stalled = val_loss, 0
            best_weights = copy.deepcopy(job.network.state_dict())
        if settings.patience and stalled >= settings.patience:
            drops, stalled = drops + 1, 0
        if drops > MOST_DROPS:
            break
    job.network.load_state_dict(best_weights)
    return history
