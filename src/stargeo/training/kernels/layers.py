"""Forward and backward passes of the layers in `stargeo.models.layers`.

A delta is the loss's derivative by a value. Going backward, a layer takes the `deltas` of its
outputs, adds to the `gradient` of its weights, and writes the deltas of its inputs to `results`.
It undoes the ReLU of the layer before it on the way.
"""

from typing import Any

import numpy as np

from stargeo.training.kernels.memory import at
from stargeo.training.kernels.products import add_outer, affine, transposed
from stargeo.training.kernels.simd import (
    Floats,
    Rows,
    fill,
    inlined,
    kernel,
    pasted,
    sigmoid,
    softmax,
    tanh,
    unless_equal,
)

DENSE, LSTM, LSTM_ALL_STEPS, ATTENTION = range(4)
NO_FLOOR = np.float32(-np.inf)
SLABS_AT_ONCE = 4  # More slabs would need fewer sums over lanes, but would overflow the cache.

Layer = Any  # a record of this type:
LAYER = np.dtype(
    [
        ("kind", "i8"),
        ("n_steps", "i8"),  # of the input
        ("n_inputs", "i8"),  # per step, as is the next
        ("n_outputs", "i8"),
        ("weights", "i8"),  # where they start among the network's weights
        ("inputs", "i8"),  # where they start in a thread's memory, as for the next two
        ("outputs", "i8"),
        ("notes", "i8"),  # what the forward pass keeps for the backward one
        ("is_first", "i8"),  # The first layer need not compute the deltas of its inputs.
        ("floor", "f4"),  # 0 for a ReLU, else NO_FLOOR
        ("input_floor", "f4"),
    ]
)


@inlined
def _add_affine_gradient(
    gradient: Floats,
    deltas: Rows,
    n_deltas: int,
    delta_stride: int,
    inputs: Rows,
    n_inputs: int,
    input_stride: int,
    n_slabs: int,
    ones: Rows,
) -> None:
    add_outer(gradient, deltas, n_deltas, delta_stride, inputs, n_inputs, input_stride, n_slabs)
    biases = at(gradient, n_deltas * n_inputs)
    add_outer(biases, ones, np.int64(1), np.int64(0), deltas, n_deltas, delta_stride, n_slabs)


@inlined
def dense_forward(layer: Layer, weights: Floats, memory: Rows, n_tiles: int) -> None:
    for slab in range(n_tiles * layer.n_steps):
        inputs = at(memory, layer.inputs + slab * layer.n_inputs)
        outputs = at(memory, layer.outputs + slab * layer.n_outputs)
        affine(weights, inputs, layer.n_inputs, outputs, layer.n_outputs, layer.floor)


@inlined
def dense_backward(
    layer: Layer,
    weights: Floats,
    gradient: Floats,
    memory: Rows,
    deltas: Rows,
    results: Rows,
    n_tiles: int,
) -> None:
    n_in, n_out, n_slabs = layer.n_inputs, layer.n_outputs, n_tiles * layer.n_steps
    for slab in range(n_slabs):
        inputs, delta = at(memory, layer.inputs + slab * n_in), at(deltas, slab * n_out)
        if slab % SLABS_AT_ONCE == 0:
            count = min(SLABS_AT_ONCE, n_slabs - slab)
            _add_affine_gradient(gradient, delta, n_out, n_out, inputs, n_in, n_in, count, memory)
        if not layer.is_first:
            result = at(results, slab * n_in)
            transposed(weights, n_in, delta, n_out, result, n_in, inputs, layer.input_floor)


# An LSTM's notes on a step are: its input, the state before it and a 1, which are joined so that
# one product gives the gates (the 1 carries torch's second bias); the four gates; the cell before
# it; and tanh of the cell after it. One more such note follows the last step, as scratch space.


def lstm_note_size(n_inputs: int, width: int) -> int:
    return n_inputs + width + 1 + 6 * width


_note_size = inlined(lstm_note_size)


@kernel
def lstm_forward(layer: Layer, weights: Floats, memory: Rows, tile: int) -> None:
    n_in, width, n_steps = layer.n_inputs, layer.n_outputs, layer.n_steps
    n_joined, size = n_in + width + 1, _note_size(n_in, width)
    joined = at(memory, layer.notes + tile * (n_steps + 1) * size)
    for j in range(width):
        joined[n_in + j] = joined[n_joined + 4 * width + j] = fill(0.0)
    for step in range(n_steps):
        slab = tile * n_steps + step
        inputs = at(memory, layer.inputs + slab * n_in)
        outputs = at(memory, layer.outputs + width * (tile if layer.kind == LSTM else slab))
        for j in range(n_in):
            joined[j] = inputs[j]
        joined[n_joined - 1] = fill(1.0)
        affine(weights, joined, n_joined, at(joined, n_joined), 4 * width, NO_FLOOR)
        for j in range(width):
            unit = at(joined, n_joined + j)
            unit[0] = admit = sigmoid(unit[0])
            unit[width] = keep = sigmoid(unit[width])
            unit[2 * width] = news = tanh(unit[2 * width])
            unit[size + 4 * width] = keep * unit[4 * width] + admit * news
        for j in range(width):  # A second loop shortens the chain of dependent instructions.
            unit = at(joined, n_joined + j)
            unit[3 * width] = show = sigmoid(unit[3 * width])
            unit[5 * width] = squashed = tanh(unit[size + 4 * width])
            outputs[j] = joined[size + n_in + j] = show * squashed
        joined = at(joined, size)


@kernel
def lstm_backward(
    layer: Layer,
    weights: Floats,
    gradient: Floats,
    memory: Rows,
    deltas: Rows,
    results: Rows,
    tile: int,
) -> None:
    n_in, width, n_steps = layer.n_inputs, layer.n_outputs, layer.n_steps
    n_joined, size = n_in + width + 1, _note_size(n_in, width)
    notes = at(memory, layer.notes + tile * (n_steps + 1) * size)
    by_state = at(notes, n_steps * size)
    by_cell = at(by_state, width)
    for j in range(width):
        by_state[j] = deltas[tile * width + j] if layer.kind == LSTM else fill(0.0)
        by_cell[j] = fill(0.0)
    for step in range(n_steps - 1, -1, -1):
        slab, joined = tile * n_steps + step, at(notes, step * size)
        gates = at(joined, n_joined)
        for j in range(width):  # Each gate is replaced by its delta.
            unit = at(gates, j)
            admit, keep, news, show = unit[0], unit[width], unit[2 * width], unit[3 * width]
            squashed, state = unit[5 * width], by_state[j]
            if layer.kind == LSTM_ALL_STEPS:
                state += deltas[slab * width + j]
            cell = by_cell[j] + state * show * (1.0 - squashed * squashed)
            unit[3 * width] = state * squashed * show * (1.0 - show)
            unit[0] = cell * news * admit * (1.0 - admit)
            unit[2 * width] = cell * admit * (1.0 - news * news)
            unit[width] = cell * unit[4 * width] * keep * (1.0 - keep)
            by_cell[j] = cell * keep
        n_gates = 4 * width
        if step:
            recurrent, states = at(weights, n_in), at(joined, n_in)
            transposed(recurrent, n_joined, gates, n_gates, by_state, width, states, NO_FLOOR)
        if not layer.is_first:
            result = at(results, slab * n_in)
            transposed(weights, n_joined, gates, n_gates, result, n_in, joined, layer.input_floor)
        if step % SLABS_AT_ONCE == 0:
            count = min(SLABS_AT_ONCE, n_steps - step)
            _add_affine_gradient(
                gradient, gates, n_gates, size, joined, n_joined, size, count, memory
            )


# Attention's notes are each step's share, then tanh of every state.


@kernel
def attention_forward(layer: Layer, query: Floats, memory: Rows, tile: int) -> None:
    width, n_steps = layer.n_inputs, layer.n_steps
    states = at(memory, layer.inputs + tile * n_steps * width)
    shares = at(memory, layer.notes + tile * n_steps * (1 + width))
    squashed = at(shares, n_steps)
    for step in range(n_steps):
        score = fill(0.0)
        for j in range(width):
            squashed[step * width + j] = tanh(states[step * width + j])
            score += query[j] * squashed[step * width + j]
        shares[step] = score
    softmax(shares, shares, n_steps)
    for j in range(width):
        mean = fill(0.0)
        for step in range(n_steps):
            mean += shares[step] * states[step * width + j]
        memory[layer.outputs + tile * width + j] = mean


@kernel
def attention_backward(
    layer: Layer,
    query: Floats,
    gradient: Floats,
    memory: Rows,
    deltas: Rows,
    results: Rows,
    tile: int,
) -> None:
    width, n_steps = layer.n_inputs, layer.n_steps
    shares = at(memory, layer.notes + tile * n_steps * (1 + width))
    means, deltas = at(memory, layer.outputs + tile * width), at(deltas, tile * width)
    for step in range(n_steps):
        start = (tile * n_steps + step) * width
        states, squashed = at(memory, layer.inputs + start), at(shares, n_steps + step * width)
        share, by_score = shares[step], fill(0.0)
        for j in range(width):
            by_score += deltas[j] * (states[j] - means[j])
        shares[step] = by_score = by_score * share
        for j in range(width):
            result = share * deltas[j] + by_score * query[j] * (1.0 - squashed[j] * squashed[j])
            results[start + j] = unless_equal(result, states[j], layer.input_floor)
    one = np.int64(1)
    add_outer(gradient, shares, one, one, at(shares, n_steps), width, width, n_steps)


@pasted
def forward(layer: Layer, weights: Floats, memory: Rows, n_tiles: int) -> None:
    own = at(weights, layer.weights)
    if layer.kind == DENSE:
        dense_forward(layer, own, memory, n_tiles)
        return
    for tile in range(n_tiles):
        if layer.kind == ATTENTION:
            attention_forward(layer, own, memory, tile)
        else:
            lstm_forward(layer, own, memory, tile)


@pasted
def backward(
    layer: Layer,
    weights: Floats,
    gradient: Floats,
    memory: Rows,
    deltas: Rows,
    results: Rows,
    n_tiles: int,
) -> None:
    own, sums = at(weights, layer.weights), at(gradient, layer.weights)
    if layer.kind == DENSE:
        dense_backward(layer, own, sums, memory, deltas, results, n_tiles)
        return
    for tile in range(n_tiles):
        if layer.kind == ATTENTION:
            attention_backward(layer, own, sums, memory, deltas, results, tile)
        else:
            lstm_backward(layer, own, sums, memory, deltas, results, tile)
