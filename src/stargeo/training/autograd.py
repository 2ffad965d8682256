"""The engine for any torch module on any device."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stargeo.training.jobs import Examples, Job, TrainingSettings
from stargeo.training.losses import CrossEntropy, Gls, Loss, Mixture, SquaredError

CHUNK = 8192


class AutogradEngine:
    """Runs one job's Adam steps with autograd."""

    def __init__(self, job: Job, settings: TrainingSettings) -> None:
        self.job = job
        self.optimiser = torch.optim.AdamW(
            job.network.parameters(), weight_decay=settings.weight_decay, fused=True
        )

    def descend(self, rows: np.ndarray, batch_size: int, rate: float) -> float:
        """Take a step for each batch of `rows`, and return their mean loss."""
        self.job.network.train()
        self.optimiser.param_groups[0]["lr"] = rate
        total = 0.0
        for batch in torch.from_numpy(rows).split(batch_size):
            self.optimiser.zero_grad()
            loss = self._mean_loss(self.job.train, batch)
            loss.backward()
            self.optimiser.step()
            total += loss.item() * len(batch)
        return total / len(rows)

    @torch.no_grad()
    def evaluate(self, examples: Examples) -> float:
        """Return the mean loss."""
        self.job.network.eval()
        chunks = torch.from_numpy(examples.rows).split(CHUNK)
        total = sum(self._mean_loss(examples, rows).item() * len(rows) for rows in chunks)
        return total / len(examples.rows)

    def _mean_loss(self, examples: Examples, rows: Tensor) -> Tensor:
        features, loss = torch.from_numpy(examples.features), examples.loss
        if isinstance(loss, Gls):
            neighbours = torch.from_numpy(loss.neighbours)[rows].long()
            outputs = self.job.network(features[neighbours.flatten()]).view(neighbours.shape)
            residuals = torch.from_numpy(loss.target)[neighbours] - outputs
            return (torch.from_numpy(loss.weights)[rows] * residuals).sum(dim=1).square().mean()
        return _score(self.job.network(features[rows]), loss, rows)


def _score(outputs: Tensor, loss: Loss, rows: Tensor) -> Tensor:
    match loss:
        case CrossEntropy(labels):
            return functional.cross_entropy(outputs, torch.from_numpy(labels)[rows])
        case SquaredError(target):
            return functional.mse_loss(outputs.view(-1), torch.from_numpy(target)[rows])
        case Mixture(branches, inner):
            chosen = torch.from_numpy(branches)[rows]
            return _score((outputs.view(chosen.shape) * chosen).sum(dim=1), inner, rows)
    raise TypeError(loss)


@torch.no_grad()
def forward(network: nn.Module, features: np.ndarray) -> np.ndarray:
    """Return the network's outputs."""
    network.eval()
    return torch.cat([network(chunk) for chunk in torch.from_numpy(features).split(CHUNK)]).numpy()
