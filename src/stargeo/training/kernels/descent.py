"""The kernels' entry point: many Adam steps in one call, shared among any number of threads.

A step has two phases, each cut into a fixed number of shards: the gradients of parts of the batch,
then the updates of parts of the weights. Threads claim shards one by one, and gradients are added
in a fixed order. So the result does not depend on which thread took which shard, and no thread
waits for one that the system has not started.
"""

from typing import NamedTuple

import numpy as np

from stargeo.core.compiled import compiled
from stargeo.training.kernels.losses import Source
from stargeo.training.kernels.memory import (
    Integers,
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
from stargeo.training.kernels.simd import LANES, Rows, fill, inlined, pasted, sqrt

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.99, 1e-8
RECENCY = 10  # The running average of the weights spans about the last tenth of the steps.
TINY = 1e-30  # keeps a dead unit's moments from decaying into slow subnormals
COUNTER_SPACING = 16  # so that no two counters share a cache line
SPINS = 2000  # about a microsecond, before a waiting thread offers its core to others


class Call(NamedTuple):
    """What the threads share: sizes, and the addresses of arrays."""

    n_steps: int
    batch_size: int
    n_shards: int
    rows: int
    weights: int  # In training, Adam's two moments and the running average follow them.
    results: int  # each shard's gradient, or each row's outputs
    losses: int  # one for each shard of each step
    counters: int  # shards finished in all; then for each shard, its phases claimed
    rates: int = 0  # the learning rate of each step, or 0 if the weights stay fixed
    steps_before: int = 0


@inlined
def _update(call: Call, size: int, step: int, shard: int, weight_decay: float) -> None:
    """Take AdamW's step, and move the running average after it."""
    weights, gradients = as_rows(call.weights), as_rows(call.results)
    means, squares, averages = at(weights, size), at(weights, 2 * size), at(weights, 3 * size)
    rate, age = as_doubles(call.rates)[step], call.steps_before + step + 1.0
    shrink, stride = 1 - rate * weight_decay, rate / (1 - MOMENTUM**age)
    unbias = 1 / (1 - SQUARE_MOMENTUM**age)
    newest = RECENCY / (RECENCY + age - 1)
    for i in range(size * shard // call.n_shards, size * (shard + 1) // call.n_shards):
        gradient = gradients[i]
        for other in range(1, call.n_shards):
            gradient += gradients[other * size + i]
        gradient = gradient * (1 / call.batch_size) + TINY
        means[i] = MOMENTUM * means[i] + (1 - MOMENTUM) * gradient
        squares[i] = SQUARE_MOMENTUM * squares[i] + (1 - SQUARE_MOMENTUM) * (
            gradient * gradient + TINY
        )
        weights[i] = shrink * weights[i] - stride * means[i] / (sqrt(squares[i] * unbias) + EPSILON)
        averages[i] += newest * (weights[i] - averages[i])


@pasted
def _run_shard(
    call: Call,
    layout: Layout,
    layers: np.ndarray,
    source: Source,
    memory: Rows,
    step: int,
    shard: int,
) -> float:
    n_tiles = (call.batch_size + LANES - 1) // LANES
    start = n_tiles * shard // call.n_shards * LANES
    stop = min(n_tiles * (shard + 1) // call.n_shards * LANES, call.batch_size)
    rows, weights = at(as_int64s(call.rows), step * call.batch_size), as_floats(call.weights)
    learn, results, loss = call.rates != 0, as_floats(call.results), 0.0
    if learn:
        results = at(results, shard * layout.n_weights)
        for i in range(layout.n_weights // LANES):
            as_rows(results)[i] = fill(0.0)
    for first in range(start, stop, layout.rows_at_once):
        count = min(layout.rows_at_once, stop - first)
        into = results if learn else at(results, first * layout.n_outputs)
        own = at(rows, first)
        loss += run_pass(layout, layers, source, own, count, weights, memory, learn, into)
    return loss


@inlined
def _wait_until(counter: Integers, count: int) -> None:
    spins = 0
    while peek(counter) < count:
        spins += 1
        if spins % SPINS == 0:
            give_way()


@compiled(_nrt=False, no_cfunc_wrapper=True)
def work(
    call: Call,
    layout: Layout,
    layers: np.ndarray,
    source: Source,
    weight_decay: float,
    memory: int,
    home: int,
) -> None:
    """Claim and run the call's shards until none is left.

    `memory` belongs to this thread. The thread tries shards from number `home` on, so it usually
    gets the same ones at each step, and finds them in its cache.
    """
    finished, n_shards = as_int64s(call.counters), call.n_shards
    as_rows(memory)[0] = fill(1.0)
    for phase in range(2 * call.n_steps if call.rates else 1):
        _wait_until(finished, phase * n_shards)
        for turn in range(n_shards):
            step, shard = phase // 2, (home + turn) % n_shards
            claimed = at(finished, (1 + shard) * COUNTER_SPACING)
            if peek(claimed) != phase or not claim(claimed, phase):
                continue
            if phase % 2:
                _update(call, layout.n_weights // LANES, step, shard, weight_decay)
            else:
                loss = _run_shard(call, layout, layers, source, as_rows(memory), step, shard)
                as_doubles(call.losses)[step * n_shards + shard] = loss
            increment(finished)
