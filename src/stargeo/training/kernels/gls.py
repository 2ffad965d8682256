"""The GLS loss. Rows that lie close together share neighbours, which are evaluated once."""

import numpy as np

from stargeo.training.kernels.losses import Source
from stargeo.training.kernels.memory import Integers, as_floats, as_int32s, at
from stargeo.training.kernels.simd import Floats, kernel

HASH_SLOTS = 4  # per neighbour, which keeps collisions rare


@kernel
def pick_neighbours(
    source: Source, rows: Integers, n_rows: int, picks: Integers, places: Integers
) -> int:
    """List the distinct neighbours of `rows` in `picks`, and return how many there are.

    `places` gets each neighbour's position in that list. A hash table is built after its end.
    """
    count = source.n_neighbours
    table, size = at(places, n_rows * count), HASH_SLOTS * n_rows * count
    for slot in range(size):
        table[slot] = -1
    n_picks = 0
    for i in range(n_rows):
        neighbours = at(as_int32s(source.neighbours), rows[i] * count)
        for j in range(count):
            slot = ((neighbours[j] * 2654435761) & 0xFFFFFFFF) * size >> 32
            while table[slot] >= 0 and picks[table[slot]] != neighbours[j]:
                slot = slot + 1 if slot + 1 < size else 0
            if table[slot] < 0:
                table[slot], picks[n_picks] = n_picks, neighbours[j]
                n_picks += 1
            places[i * count + j] = table[slot]
    return n_picks


@kernel
def score_neighbourhoods(
    source: Source,
    rows: Integers,
    n_rows: int,
    picks: Integers,
    n_picks: int,
    places: Integers,
    outputs: Floats,
    deltas: Floats,
    residuals: Floats,
) -> float:
    """Return the summed loss of `rows`, and write the deltas of the outputs of `picks`."""
    count, loss = source.n_neighbours, 0.0
    for place in range(n_picks):
        residuals[place] = outputs[place] - as_floats(source.target)[picks[place]]
        deltas[place] = 0.0
    for i in range(n_rows):
        weights = at(as_floats(source.neighbour_weights), rows[i] * count)
        own, error = at(places, i * count), np.float32(0.0)
        for j in range(count):
            error += weights[j] * residuals[own[j]]
        for j in range(count):
            deltas[own[j]] += (error + error) * weights[j]
        loss += float(error * error)
    return loss
