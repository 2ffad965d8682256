"""The losses of `stargeo.training.losses` that score each row alone, and their deltas."""

from typing import NamedTuple

from stargeo.training.kernels.memory import Integers, as_floats, at
from stargeo.training.kernels.simd import (
    LANES,
    Lanes,
    Rows,
    fill,
    if_equal,
    inlined,
    kernel,
    softmax,
    total,
)
from stargeo.training.kernels.tiles import gather

NO_LOSS, CROSS_ENTROPY, SQUARED_ERROR, GLS = range(4)


class Source(NamedTuple):
    """The addresses and sizes of the arrays that rows are read from."""

    features: int  # the first column that the network reads
    row_length: int
    loss: int = NO_LOSS
    target: int = 0  # float32, for labels too
    neighbours: int = 0
    neighbour_weights: int = 0
    n_neighbours: int = 0  # the point itself among them
    branches: int = 0
    n_branches: int = 0


@inlined
def _mark_present(n_rows: int, row: Rows) -> Lanes:
    """Return 1 in the lanes that hold a row, and 0 in those that pad a last tile."""
    if n_rows >= LANES:
        return fill(1.0)
    for lane in range(LANES):
        as_floats(row)[lane] = lane < n_rows
    return row[0]


@kernel
def score_tile(
    source: Source,
    picks: Integers,
    n_rows: int,
    outputs: Rows,
    n_outputs: int,
    deltas: Rows,
    scratch: Rows,
) -> float:
    """Return the summed loss of a tile's first `n_rows` rows, and write its deltas."""
    present = _mark_present(n_rows, scratch)
    for lane in range(LANES):
        as_floats(scratch)[lane] = as_floats(source.target)[picks[lane]]
    target = scratch[0]
    n_scores, scores, by_score = n_outputs, outputs, deltas
    branches = scratch
    if source.n_branches:
        n_scores = n_outputs // source.n_branches
        scores = at(branches, n_outputs)
        by_score = at(scores, n_scores)
        gather(as_floats(source.branches), n_outputs, n_outputs, picks, branches)
        for k in range(n_scores):
            mixed = fill(0.0)
            for i in range(k, n_outputs, n_scores):
                mixed += outputs[i] * branches[i]
            scores[k] = mixed
    if source.loss == CROSS_ENTROPY:
        loss = softmax(scores, by_score, n_scores)
        for k in range(n_scores):
            loss -= if_equal(scores[k], target, k)
            by_score[k] = (by_score[k] - if_equal(1.0, target, k)) * present
    else:
        error = scores[0] - target
        loss, by_score[0] = error * error, 2.0 * error * present
    for branch in range(source.n_branches):
        for k in range(n_scores):
            deltas[branch * n_scores + k] = by_score[k] * branches[branch * n_scores + k]
    return total(loss * present)
