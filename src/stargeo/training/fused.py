"""The engine that runs the built-in layers on the fused CPU kernels."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from stargeo.core.compiled import n_threads
from stargeo.training.jobs import Job
from stargeo.training.kernels import losses as codes
from stargeo.training.kernels.descent import COUNTER_SPACING, Call, work
from stargeo.training.kernels.simd import LANES
from stargeo.training.losses import CrossEntropy, Gls, Loss, Mixture, SquaredError
from stargeo.training.plan import Plan
from stargeo.training.schedule import LONGEST_CALL

WEIGHTS, AVERAGE = 0, 3  # rows of a runner's state, with Adam's moments between them
LOSS_CODES = {CrossEntropy: codes.CROSS_ENTROPY, SquaredError: codes.SQUARED_ERROR, Gls: codes.GLS}
MOST_SHARDS = 16
# In multiply-adds of a forward pass:
LEAST_SHARD = 50_000  # Less is not worth handing to another core,
LEAST_SHARED_CALL = 5_000_000  # or waking it for.


_helpers = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="kernels")


@dataclass(frozen=True)
class _Data:
    """A `Source`, and the arrays that its addresses point into, which this keeps alive."""

    source: codes.Source
    arrays: dict[str, np.ndarray]


def _bind(plan: Plan, features: np.ndarray, loss: Loss | None = None) -> _Data:
    table = np.ascontiguousarray(features, np.float32).reshape(len(features), -1)
    arrays, numbers = {"features": table[:, plan.first_column :]}, {"row_length": table.shape[1]}
    if isinstance(loss, Mixture):
        arrays["branches"] = np.ascontiguousarray(loss.branches, np.float32)
        numbers["n_branches"], loss = loss.branches.shape[1], loss.loss
    if loss is not None:
        numbers["loss"] = LOSS_CODES[type(loss)]
        target = loss.labels if isinstance(loss, CrossEntropy) else loss.target
        arrays["target"] = np.ascontiguousarray(target, np.float32)
    if isinstance(loss, Gls):
        arrays["neighbours"] = np.ascontiguousarray(loss.neighbours, np.int32)
        arrays["neighbour_weights"] = np.ascontiguousarray(loss.weights, np.float32)
        numbers["n_neighbours"] = loss.neighbours.shape[1]
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    return _Data(codes.Source(**addresses, **numbers), arrays)


def _aligned_zeros(size: int) -> np.ndarray:
    """Return float32s that can be read as Lanes."""
    padded = np.zeros(size + LANES, np.float32)
    return padded[-padded.ctypes.data // 4 % LANES :][:size]


class _Runner:
    """Hands one network's tasks to the kernels, and owns the memory that they use."""

    def __init__(self, plan: Plan, threads: Callable[[], int], n_neighbours: int = 0) -> None:
        self.threads, self.cost = threads, plan.cost(n_neighbours)
        self.layout, self.layers = plan.lay_out(n_neighbours)
        self.memories: list[np.ndarray] = []
        self.state = _aligned_zeros(4 * plan.n_weights).reshape(4, -1)
        for tensor, view in plan.views(self.state[AVERAGE]):
            view[:] = tensor.detach().numpy()
        self.state[WEIGHTS] = self.state[AVERAGE]

    def n_shards(self, batch_size: int) -> int:
        """Return a power of two, which suits most machines but does not depend on this one."""
        n_passes = max(batch_size // self.layout.rows_at_once, 2)
        most = min(n_passes, batch_size // LANES, batch_size * self.cost // LEAST_SHARD)
        return min(2 ** (max(most, 1).bit_length() - 1), MOST_SHARDS)

    def parts(self, n_rows: int) -> list[slice]:
        """Cut rows into the parts that one call should take."""
        length = max(LONGEST_CALL // self.cost, LANES)
        return [slice(start, start + length) for start in range(0, n_rows, length)]

    def run(
        self,
        data: _Data,
        batches: np.ndarray,
        results: np.ndarray,
        rates: np.ndarray | None = None,
        steps_before: int = 0,
        weight_decay: float = 0.0,
    ) -> float:
        """Return the summed loss of the rows in `batches`. With `rates`, learn from each batch."""
        batches = np.ascontiguousarray(batches, np.int64)
        weights = self.state[AVERAGE if rates is None else WEIGHTS]
        n_shards = self.n_shards(batches.shape[1])
        losses = np.zeros((len(batches), n_shards))
        counters = np.zeros((1 + n_shards, COUNTER_SPACING), np.int64)
        is_small = batches.size * self.cost < LEAST_SHARED_CALL
        n_workers = 1 if is_small else min(self.threads(), n_shards)
        while len(self.memories) < n_workers:
            self.memories.append(_aligned_zeros(self.layout.size * LANES))

        def join_in(worker: int) -> None:  # Its closure keeps every array alive.
            arrays = batches, weights, results, losses, counters
            numbers = [len(batches), batches.shape[1], n_shards, *(a.ctypes.data for a in arrays)]
            task = Call(*numbers, *([] if rates is None else [rates.ctypes.data, steps_before]))
            own = self.memories[worker].ctypes.data, worker * n_shards // n_workers
            work(task, self.layout, self.layers, data.source, weight_decay, *own)

        helpers = [_helpers.submit(join_in, worker) for worker in range(1, n_workers)]
        join_in(0)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return float(losses.sum())


class FusedEngine:
    """Runs one job's Adam steps in the kernels, on as many threads as `threads()` then allows."""

    def __init__(
        self, plan: Plan, job: Job, weight_decay: float, threads: Callable[[], int]
    ) -> None:
        self.plan, self.weight_decay = plan, float(weight_decay)
        self.train = self.val = _bind(plan, job.train.features, job.train.loss)
        if job.val and job.val.arrays_differ_from(job.train):
            self.val = _bind(plan, job.val.features, job.val.loss)
        n_neighbours = max(data.source.n_neighbours for data in (self.train, self.val))
        self.runner = _Runner(plan, threads, n_neighbours)
        self.gradients = np.empty(0, np.float32)
        self.n_steps = 0

    def descend(self, batches: np.ndarray, rates: np.ndarray) -> float:
        size = self.runner.n_shards(batches.shape[1]) * self.plan.n_weights
        if len(self.gradients) != size:
            self.gradients = _aligned_zeros(size)
        learning = np.ascontiguousarray(rates, np.float64), self.n_steps, self.weight_decay
        total = self.runner.run(self.train, batches, self.gradients, *learning)
        self.n_steps += len(rates)
        return total / batches.size

    def evaluate(self, rows: np.ndarray) -> float:
        parts = self.runner.parts(len(rows))
        total = sum(self.runner.run(self.val, rows[None, part], self.gradients) for part in parts)
        return total / len(rows)

    def weights(self) -> np.ndarray:
        return self.runner.state[AVERAGE].copy()

    def restart(self, weights: np.ndarray) -> None:
        self.runner.state[:], self.n_steps = 0, 0
        self.runner.state[[WEIGHTS, AVERAGE]] = weights

    @torch.no_grad()
    def finish(self, weights: np.ndarray) -> None:
        for tensor, view in self.plan.views(weights):
            tensor.copy_(torch.from_numpy(view))


def forward(plan: Plan, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the network's outputs for `rows`."""
    outputs = np.empty((len(rows), *plan.output_shape), np.float32)
    if len(rows):
        runner, data = _Runner(plan, n_threads), _bind(plan, features)
        for part in runner.parts(len(rows)):
            runner.run(data, rows[None, part], outputs[part])
    return outputs
