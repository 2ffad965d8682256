"""Groups of rows, such as polygons or repeated sites, and compact blocks that keep them whole."""

import numpy as np

from stargeo.core.ties import COARSE, cell_of


def count_groups(n_rows: int, groups: np.ndarray | None) -> int:
    """Return how many independent pieces of evidence the rows are."""
    return n_rows if groups is None else len(np.unique(groups))


def at_group_centres(points: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Move each row to the mean of its group, so that no block can divide a group."""
    if groups is None:
        return points
    counts = np.bincount(groups)[groups]
    return np.column_stack([np.bincount(groups, axis)[groups] / counts for axis in points.T])


def halvings(points: np.ndarray, depth: int) -> np.ndarray:
    """Return `cut_at_medians` of points in any unit."""
    shifted = np.stack([axis - axis.min() for axis in points.T])
    return cut_at_medians(cell_of(shifted / (shifted.max() or 1) * COARSE + 0.5).T, depth)


def cut_at_medians(
    points: np.ndarray, depth: int, n_cutting: int | None = None, median_is_upper: bool = True
) -> np.ndarray:
    """Halve the points `depth` times across their longest side, and return each one's block.

    Blocks are nested: `blocks >> 1` are those of one halving fewer. Equal points stay together.
    Only the first `n_cutting` points, by default all, have a say in where the cuts lie.
    """
    axes, blocks = np.ascontiguousarray(points.T), np.zeros(len(points), np.int64)
    parts = [np.arange(len(points))]
    for level in reversed(range(depth)):
        halves = []
        for rows in parts:
            cutting = axes.take(rows[: rows.searchsorted(n_cutting or len(points))], axis=1)
            if not (count := cutting.shape[1]):
                continue
            lows, highs = cutting.min(axis=1), cutting.max(axis=1)
            axis, rank = (highs - lows).argmax(), (count if median_is_upper else count - 1) // 2
            median = np.partition(cutting[axis], rank)[rank]
            along = cutting[axis] if count == len(rows) else axes[axis].take(rows)
            # Rows at the median change sides if a half would otherwise be empty.
            goes_up = median > lows[axis] and (median_is_upper or median == highs[axis])
            is_upper = along >= median if goes_up else along > median
            upper, lower = rows[is_upper], rows[~is_upper]
            blocks[upper] += 1 << level
            halves += [half for half in (upper, lower) if len(half) > 1]
        parts = halves
    return blocks
