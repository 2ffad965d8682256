"""Spatial blocks of test rows, and their bootstrap."""

import numpy as np

from stargeo.core.blocks import cut_at_medians
from stargeo.core.space import Space
from stargeo.core.ties import NINE_DECIMALS, snapped

BLOCKS_FILE = "test_blocks.safetensors"
HALVINGS = 8
N_BLOCKS = 2**HALVINGS
SAMPLE = 50_000  # rows that place the cuts
RESAMPLES = 2000


def spatial_blocks(space: Space, coords: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """Halve the labelled rows again and again. Return the block of each of `rows`, and the count.

    Blocks 2i and 2i + 1 are halves of one, and the cuts are the same whatever the split.
    """
    sample = coords[np.random.default_rng(0).choice(len(coords), min(len(coords), SAMPLE), False)]
    points = space.planar(np.concatenate([sample, coords[rows]]))
    # Runs get a paired interval only if their blocks are the same, so these cuts must not change.
    points = snapped(points / (np.ptp(points[: len(sample)], axis=0).max() or 1), NINE_DECIMALS)
    blocks = cut_at_medians(points, HALVINGS, len(sample), median_is_upper=False)
    return blocks[len(sample) :], N_BLOCKS


def resampling(rows: np.ndarray, wanted: int) -> tuple[np.ndarray, int]:
    """Return how often each resample draws each block, and how many blocks it draws among.

    Neighbouring blocks are drawn together, in the largest groups of which `wanted` hold `rows`.
    """
    for together in 2 ** np.arange(HALVINGS, -1, -1):
        occupied = np.flatnonzero(rows.reshape(-1, together).sum(axis=1))
        if len(occupied) >= wanted:
            break
    count = len(occupied)
    draws = np.zeros((RESAMPLES, len(rows) // together))
    draws[:, occupied] = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    return draws.repeat(together, axis=1), count
