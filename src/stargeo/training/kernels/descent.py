"""The kernels' entry point: many Adam steps in one call, shared among any number of threads.

A batch is cut into a fixed number of shards. Threads claim them one by one, and whoever finishes
the last adds up their gradients in a fixed order and updates the weights. So the result does not
depend on who did what, and nobody waits for a thread that the system has not started.
"""

from typing import NamedTuple

import numpy as np

from stargeo.compiled import compiled
from stargeo.training.kernels.lanes import LANES, fill, inlined, pasted, sqrt
from stargeo.training.kernels.losses import Source
from stargeo.training.kernels.memory import (
    as_doubles,
    as_floats,
    as_int64s,
    as_rows,
    at,
    claim,
    give_way,
    increment,
    peek,
)
from stargeo.training.kernels.passes import Layout, run_pass

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.99, 1e-8
RECENCY = 10  # The running average of the weights spans about the last tenth of the steps.
TINY = 1e-30  # keeps a dead unit's moments from decaying into slow subnormals
N_COUNTERS = 48  # three of them, each on cache lines of its own
SPINS = 2000  # about a microsecond, before a waiting thread offers its core to others


class Task(NamedTuple):
    """What the threads share: sizes, and the addresses of arrays."""

    rows: int
    n_steps: int
    batch_size: int
    n_shards: int
    weights: int  # followed, to learn, by Adam's two moments and the running average
    results: int  # each shard's gradient, or each row's outputs
    losses: int  # one for each shard of each step
    counters: int
    rates: int = 0  # the learning rate of each step, if the task is to learn
    steps_before: int = 0


@inlined
def _update(task: Task, size: int, step: int, weight_decay: float) -> None:
    """Take AdamW's step, and move the running average after it."""
    weights, gradients = as_rows(task.weights), as_rows(task.results)
    means, squares, averages = at(weights, size), at(weights, 2 * size), at(weights, 3 * size)
    rate, age = as_doubles(task.rates)[step], task.steps_before + step + 1.0
    shrink, stride = 1 - rate * weight_decay, rate / (1 - MOMENTUM**age)
    unbias = 1 / (1 - SQUARE_MOMENTUM**age)
    newest = RECENCY / (RECENCY + age - 1)
    for i in range(size):
        gradient = gradients[i]
        for shard in range(1, task.n_shards):
            gradient += gradients[shard * size + i]
        gradient = gradient * (1 / task.batch_size) + TINY
        means[i] = MOMENTUM * means[i] + (1 - MOMENTUM) * gradient
        squares[i] = SQUARE_MOMENTUM * squares[i] + (1 - SQUARE_MOMENTUM) * (
            gradient * gradient + TINY
        )
        weights[i] = shrink * weights[i] - stride * means[i] / (sqrt(squares[i] * unbias) + EPSILON)
        averages[i] += newest * (weights[i] - averages[i])


@pasted
def _run_shard(
    task: Task, layout: Layout, layers: np.ndarray, source: Source, memory: int, ticket: int
) -> float:
    step, shard = ticket // task.n_shards, ticket % task.n_shards
    n_tiles = (task.batch_size + LANES - 1) // LANES
    start = n_tiles * shard // task.n_shards * LANES
    stop = min(n_tiles * (shard + 1) // task.n_shards * LANES, task.batch_size)
    rows, weights = at(as_int64s(task.rows), step * task.batch_size), as_floats(task.weights)
    learn, results, loss = task.rates != 0, as_floats(task.results), 0.0
    if learn:
        results = at(results, shard * layout.n_weights)
        for i in range(layout.n_weights // LANES):
            as_rows(results)[i] = fill(0.0)
    for first in range(start, stop, layout.rows_at_once):
        count = min(layout.rows_at_once, stop - first)
        into = results if learn else at(results, first * layout.n_outputs)
        loss += run_pass(
            layout, layers, source, at(rows, first), count, weights, as_rows(memory), learn, into
        )
    return loss


@compiled(_nrt=False, no_cfunc_wrapper=True)
def work(
    task: Task, layout: Layout, layers: np.ndarray, source: Source, weight_decay: float, memory: int
) -> None:
    """Work on a task until all of its shards are claimed. `memory` is this thread's alone."""
    claimed = as_int64s(task.counters)
    finished, steps_done = at(claimed, N_COUNTERS // 3), at(claimed, 2 * N_COUNTERS // 3)
    as_rows(memory)[0] = fill(1.0)
    spins = 0
    while True:
        ticket = peek(claimed)
        if ticket == task.n_steps * task.n_shards:
            return
        if ticket >= (peek(steps_done) + 1) * task.n_shards:
            spins += 1
            if spins % SPINS == 0:
                give_way()
        elif claim(claimed, ticket):
            spins = 0
            loss = _run_shard(task, layout, layers, source, memory, ticket)
            as_doubles(task.losses)[ticket] = loss
            if (increment(finished) + 1) % task.n_shards == 0 and task.rates:
                _update(task, layout.n_weights // LANES, ticket // task.n_shards, weight_decay)
                increment(steps_done)
