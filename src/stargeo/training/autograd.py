"""The engine for any torch module on any device."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stargeo.models.building import torch_threads
from stargeo.training.jobs import Examples, Job
from stargeo.training.kernels.descent import EPSILON, MOMENTUM, RECENCY, SQUARE_MOMENTUM
from stargeo.training.losses import CrossEntropy, Gls, Mixture, SquaredError

CHUNK = 8192  # rows, when no gradient is wanted
LEAST_THREADED_STEP = 200_000_000  # multiply-adds


def _tensor(array: np.ndarray, device: str) -> Tensor:
    kind = np.float32 if array.dtype.kind == "f" else None
    return torch.from_numpy(np.require(array, kind, ["C", "W"])).to(device)


# The mean loss of a network over some rows.
MeanLoss = Callable[[nn.Module, Tensor], Tensor]


def _mean_loss(examples: Examples, device: str) -> MeanLoss:
    """Put the examples on the device, and return their loss."""
    features, loss = _tensor(examples.features, device), examples.loss
    if isinstance(loss, Gls):
        target, neighbours, weights = (_tensor(array, device) for array in vars(loss).values())
        return partial(_gls_loss, features, target, neighbours, weights)
    branches = None
    if isinstance(loss, Mixture):
        branches, loss = _tensor(loss.branches, device), loss.loss
    is_class = isinstance(loss, CrossEntropy)
    assert is_class or isinstance(loss, SquaredError), "a new loss needs its own branch below"
    target = _tensor(loss.labels if isinstance(loss, CrossEntropy) else loss.target, device)

    def row_by_row(network: nn.Module, rows: Tensor) -> Tensor:
        outputs = network(features[rows]).reshape(len(rows), -1)
        if branches is not None:
            outputs = (outputs.reshape(-1, *branches.shape[1:]) * branches[rows]).sum(dim=1)
        if is_class:
            return functional.cross_entropy(outputs, target[rows].long())
        return functional.mse_loss(outputs.reshape(len(rows)), target[rows])

    return row_by_row


def _gls_loss(
    features: Tensor,
    target: Tensor,
    all_neighbours: Tensor,
    weights: Tensor,
    network: nn.Module,
    rows: Tensor,
) -> Tensor:
    neighbours = all_neighbours[rows].long()
    if rows.is_cpu:  # On a GPU, finding the distinct ones would stall the queue.
        distinct, places = neighbours.unique(return_inverse=True)
        outputs = network(features[distinct]).flatten()[places]
    else:
        outputs = network(features[neighbours.flatten()]).reshape(neighbours.shape)
    return (weights[rows] * (target[neighbours] - outputs)).sum(dim=1).square().mean()


class AutogradEngine:
    """Runs one job's Adam steps with autograd. The host waits for the device only at checks."""

    def __init__(self, job: Job, weight_decay: float, device: str) -> None:
        self.device, self.n_steps = device, 0
        self.average = copy.deepcopy(job.network).to(self.device).eval()
        self.network = job.network.to(self.device)
        self.averaged = [  # the weights, and buffers such as batch norm's, but no -inf of a mask
            name
            for name, tensor in _tensors(self.network).items()
            if tensor.is_floating_point() and tensor.isfinite().all()
        ]
        self.train = self.val = _mean_loss(job.train, self.device)
        if job.val and job.val.arrays_differ_from(job.train):
            self.val = _mean_loss(job.val, self.device)
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(),
            betas=(MOMENTUM, SQUARE_MOMENTUM),
            eps=EPSILON,
            weight_decay=weight_decay,
            fused=True,
        )

    @torch.enable_grad()
    def descend(self, batches: np.ndarray, rates: np.ndarray) -> float:
        # Batch norm cannot learn from a batch of one row, but can apply what it knows.
        self.network.train(batches.shape[1] > 1 or not _has_batch_norm(self.network))
        both = _tensors(self.average), _tensors(self.network)
        averages, latest = ([tensors[name].detach() for name in self.averaged] for tensors in both)
        losses = []
        for batch, rate in zip(_tensor(batches, self.device), rates.tolist(), strict=True):
            self.optimiser.param_groups[0]["lr"] = rate
            self.optimiser.zero_grad()
            loss = self.train(self.network, batch)
            loss.backward()
            self.optimiser.step()
            self.n_steps += 1
            torch._foreach_lerp_(averages, latest, RECENCY / (RECENCY + self.n_steps - 1))
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    @torch.no_grad()
    def evaluate(self, rows: np.ndarray) -> float:
        chunks = _tensor(rows, self.device).split(CHUNK)
        sums = [self.val(self.average, chunk) * len(chunk) for chunk in chunks]
        return torch.stack(sums).sum().item() / len(rows)

    def weights(self) -> dict[str, Tensor]:
        return copy.deepcopy(self.average.state_dict())

    def restart(self, weights: dict[str, Tensor]) -> None:
        self.network.load_state_dict(weights)
        self.average.load_state_dict(weights)
        self.optimiser.state.clear()
        self.n_steps = 0

    def finish(self, weights: dict[str, Tensor]) -> None:
        self.network.load_state_dict(weights)
        self.network.zero_grad()
        self.network.cpu().eval()


def _tensors(network: nn.Module) -> dict[str, Tensor]:
    return {**dict(network.named_parameters()), **dict(network.named_buffers())}


def _has_batch_norm(network: nn.Module) -> bool:
    return any(isinstance(part, nn.modules.batchnorm._BatchNorm) for part in network.modules())


@contextmanager
def repeatable(seed: int, step_cost: int, device: str) -> Iterator[None]:
    """Seed dropout, and leave torch's generators and thread count as they were.

    Torch's sums depend on its number of threads, so steps that gain little from more get one.
    """
    n_threads = 1 if step_cost < LEAST_THREADED_STEP else torch.get_num_threads()
    with torch.random.fork_rng(devices=[] if device == "cpu" else [torch.device(device)]):
        torch.manual_seed(seed)
        with torch_threads(n_threads):
            yield


@torch.no_grad()
def forward(network: nn.Module, features: np.ndarray, rows: np.ndarray, device: str) -> np.ndarray:
    """Return the network's outputs for `rows`."""
    network = (network if device == "cpu" else copy.deepcopy(network).to(device)).eval()
    chunks = np.split(rows, range(CHUNK, len(rows), CHUNK))
    return torch.cat([network(_tensor(features[own], device)).cpu() for own in chunks]).numpy()
