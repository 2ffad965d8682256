"""The forward and backward pass of a few tiles through a whole network."""

from typing import NamedTuple

import numpy as np

from stargeo.training.kernels import layers as ops
from stargeo.training.kernels.gls import pick_neighbours, score_neighbourhoods
from stargeo.training.kernels.losses import GLS, NO_LOSS, Source, score_tile
from stargeo.training.kernels.memory import Integers, as_floats, as_int32s, as_int64s, at, prefetch
from stargeo.training.kernels.simd import (
    LANES,
    Floats,
    Rows,
    inlined,
    pasted,
    unless_equal,
)
from stargeo.training.kernels.tiles import gather, scatter

CACHE_LINE = 16  # floats
MOST_PREFETCHED = 8 * CACHE_LINE  # floats of a row; the CPU prefetches the rest by itself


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
    for i in range(n_picks):  # Prefetch all rows first, since each shuffled row is a cache miss.
        row = at(features, picks[i] * source.row_length)
        for column in range(0, min(layout.n_inputs, MOST_PREFETCHED) - 1, CACHE_LINE):
            prefetch(at(row, column))
        prefetch(at(row, layout.n_inputs - 1))
        if source.loss != NO_LOSS:
            prefetch(at(as_floats(source.target), picks[i]))
    for i in range(n_picks, n_tiles * LANES):
        picks[i] = picks[n_picks - 1]
    for tile in range(n_tiles):
        into = at(tiles, tile * layout.n_inputs)
        gather(features, source.row_length, layout.n_inputs, at(picks, tile * LANES), into)
    return n_tiles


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

    With `learn`, the gradient is added to `results`. Without a loss, the outputs are written there.
    """
    picks, places = as_int64s(at(memory, layout.picks)), as_int32s(at(memory, layout.places))
    if source.loss == GLS:
        n_picks = pick_neighbours(source, rows, n_rows, picks, places)
    else:
        n_picks = n_rows
        for i in range(n_rows):
            picks[i] = rows[i]
    n_tiles = _read_tiles(layout, source, picks, n_picks, at(memory, layers[0].inputs))

    n_layers = len(layers)
    for i in range(n_layers):
        ops.forward(layers[i], weights, memory, n_tiles)

    last, size = layers[n_layers - 1], layout.n_outputs
    outputs, scratch, loss = at(memory, last.outputs), at(memory, layout.scratch), 0.0
    deltas, spare = at(memory, layout.deltas), at(memory, layout.more_deltas)
    if source.loss == GLS:
        flat = as_floats(outputs), as_floats(deltas), as_floats(scratch)
        loss = score_neighbourhoods(source, rows, n_rows, picks, n_tiles * LANES, places, *flat)
    else:
        for tile in range(n_tiles):
            output, n_left = at(outputs, tile * size), n_rows - tile * LANES
            if source.loss == NO_LOSS:
                scatter(output, size, at(results, tile * LANES * size), n_left)
            else:
                own, delta = at(picks, tile * LANES), at(deltas, tile * size)
                loss += score_tile(source, own, n_left, output, size, delta, scratch)

    if learn:
        if last.floor != ops.NO_FLOOR:
            for i in range(n_tiles * size):
                deltas[i] = unless_equal(deltas[i], outputs[i], last.floor)
        for i in range(n_layers - 1, -1, -1):
            ops.backward(layers[i], weights, results, memory, deltas, spare, n_tiles)
            deltas, spare = spare, deltas
    return loss
