"""The polygons that a label raster was drawn from, found again as connected patches."""

import numpy as np

from stargeo.core.graphs import connected_parts
from stargeo.data.dataset import SceneData

MOST_LONE = 0.03  # Drawn labels have few pixels unlike all of its neighbours.
LEAST_ISLAND = 4  # pixels on average; smaller patches are a scatter of single labels
LARGEST_SHARE = 0.2  # of a map without gaps; a larger patch is a land cover, and not a polygon
PIECES = 4  # a side, that such a patch is cut into


def label_patches(data: SceneData) -> np.ndarray | None:
    """Return each labelled pixel's patch, or None if the labels are a speckled map."""
    pixels, width, target = data.pixels, data.scene.grid.width, data.target
    below = np.minimum(np.searchsorted(pixels, pixels + width), len(pixels) - 1)
    has_below = pixels[below] == pixels + width
    has_next = np.append((np.diff(pixels) == 1) & (pixels[1:] % width > 0), False)
    like_below, like_next = has_below & (target[below] == target), has_next.copy()
    like_next[:-1] &= target[1:] == target[:-1]
    if not data.classes:  # The values within one surveyed plot differ.
        plots = _connected(has_next, has_below, below)
        if len(plots) >= LEAST_ISLAND * (plots.max() + 1) and not _oversized(plots).any():
            return plots
    open_sides = 2 * len(pixels) - has_below.sum() - has_next.sum()
    borders = (has_below & ~like_below).sum() + (has_next & ~like_next).sum()
    are_islands = open_sides > borders and len(pixels) < data.rows_read / 2
    joined = like_below | like_next | np.roll(like_next, 1)
    joined[below[like_below]] = True
    if joined.mean() < 1 - MOST_LONE and not are_islands:
        return None
    patches = _connected(like_next, like_below, below)
    if len(pixels) < LEAST_ISLAND * (patches.max() + 1):
        return None
    if not are_islands and (large := _oversized(patches)).any():
        rows, columns = (
            (axis - axis.min()) * PIECES // (np.ptp(axis) + 1) for axis in np.divmod(pixels, width)
        )
        return patches * PIECES**2 + large * (rows * PIECES + columns)
    return patches


def _connected(to_next: np.ndarray, to_below: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Number the patches, given which pixels are joined to the next one and to the one below."""
    runs = np.append(0, np.cumsum(~to_next[:-1]))
    parts = connected_parts(runs[to_below], runs[below[to_below]], runs[-1] + 1)
    return parts[runs].astype(np.int64)


def _oversized(patches: np.ndarray) -> np.ndarray:
    return np.bincount(patches)[patches] > LARGEST_SHARE * len(patches)
