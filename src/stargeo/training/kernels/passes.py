"""A few tiles' way through a whole network and back."""

from typing import NamedTuple

import numpy as np

from stargeo.training.kernels import layers as ops
from stargeo.training.kernels.gls import pick_neighbours, score_neighbourhoods
from stargeo.training.kernels.lanes import LANES, Floats, Rows, inlined, pasted, unless_equal
from stargeo.training.kernels.losses import GLS, NO_LOSS, Source, score_tile
from stargeo.training.kernels.memory import Integers, as_floats, as_int32s, as_int64s, at, prefetch
from stargeo.training.kernels.tiles import announce, gather, scatter


class Layout(NamedTuple):
    """A network's sizes, and where things lie in a thread's memory, whose first row holds ones."""

    n_inputs: int  # of a sample, over all steps, as is the next
    n_outputs: int
    n_weights: int  # padded to whole Lanes
    rows_at_once: int
    picks: int  # the numbers of the rows that are in the tiles
    places: int  # for GLS
    deltas: int
    more_deltas: int  # The two take turns as a layer's deltas and its results.
    scratch: int
    size: int


@inlined
def _read_tiles(layout: Layout, source: Source, picks: Integers, n_picks: int, tiles: Rows) -> int:
    features, n_tiles = as_floats(source.features), (n_picks + LANES - 1) // LANES
    for i in range(n_picks):
        announce(at(features, picks[i] * source.row_length), layout.n_inputs)
        if source.loss != NO_LOSS:
            prefetch(at(as_floats(source.target), picks[i]))
    for i in range(n_picks, n_tiles * LANES):
        picks[i] = picks[n_picks - 1]
    for tile in range(n_tiles):
        into = at(tiles, tile * layout.n_inputs)
        gather(features, source.row_length, layout.n_inputs, at(picks, tile * LANES), into)
    return n_tiles


@pasted
def _forward(layers: np.ndarray, weights: Floats, memory: Rows, n_tiles: int) -> None:
    for i in range(len(layers)):
        layer = layers[i]
        own = at(weights, layer.weights)
        if layer.kind == ops.DENSE:
            ops.dense_forward(layer, own, memory, n_tiles)
            continue
        for tile in range(n_tiles):
            if layer.kind == ops.ATTENTION:
                ops.attention_forward(layer, own, memory, tile)
            else:
                ops.lstm_forward(layer, own, memory, tile)


@pasted
def _backward(
    layout: Layout,
    layers: np.ndarray,
    weights: Floats,
    gradient: Floats,
    memory: Rows,
    n_tiles: int,
) -> None:
    deltas, results = at(memory, layout.deltas), at(memory, layout.more_deltas)
    last = layers[len(layers) - 1]
    if last.floor != ops.NO_FLOOR:
        for i in range(n_tiles * layout.n_outputs):
            deltas[i] = unless_equal(deltas[i], memory[last.outputs + i], last.floor)
    for i in range(len(layers) - 1, -1, -1):
        layer = layers[i]
        own, sums = at(weights, layer.weights), at(gradient, layer.weights)
        if layer.kind == ops.DENSE:
            ops.dense_backward(layer, own, sums, memory, deltas, results, n_tiles)
        else:
            for tile in range(n_tiles):
                if layer.kind == ops.ATTENTION:
                    ops.attention_backward(layer, own, sums, memory, deltas, results, tile)
                else:
                    ops.lstm_backward(layer, own, sums, memory, deltas, results, tile)
        deltas, results = results, deltas


@pasted
def run_pass(
    layout: Layout,
    layers: np.ndarray,
    source: Source,
    rows: Integers,
    n_rows: int,
    weights: Floats,
    memory: Rows,
    learn: bool,
    results: Floats,
) -> float:
    """Return the summed loss of at most `layout.rows_at_once` rows.

    To `learn` is to add its gradient to `results`. Without a loss, they get the outputs.
    """
    picks, places = as_int64s(at(memory, layout.picks)), as_int32s(at(memory, layout.places))
    if source.loss == GLS:
        n_picks = pick_neighbours(source, rows, n_rows, picks, places)
    else:
        n_picks = n_rows
        for i in range(n_rows):
            picks[i] = rows[i]
    n_tiles = _read_tiles(layout, source, picks, n_picks, at(memory, layers[0].inputs))
    _forward(layers, weights, memory, n_tiles)
    outputs, size = at(memory, layers[len(layers) - 1].outputs), layout.n_outputs
    deltas, scratch, loss = at(memory, layout.deltas), at(memory, layout.scratch), 0.0
    if source.loss == NO_LOSS:
        for tile in range(n_tiles):
            table = at(results, tile * LANES * size)
            scatter(at(outputs, tile * size), size, table, n_rows - tile * LANES)
    elif source.loss == GLS:
        flat = as_floats(outputs), as_floats(deltas), as_floats(scratch)
        loss = score_neighbourhoods(source, rows, n_rows, picks, n_tiles * LANES, places, *flat)
    else:
        for tile in range(n_tiles):
            own, n_left = at(picks, tile * LANES), n_rows - tile * LANES
            output, delta = at(outputs, tile * size), at(deltas, tile * size)
            loss += score_tile(source, own, n_left, output, size, delta, scratch)
    if learn:
        _backward(layout, layers, weights, results, memory, n_tiles)
    return loss
