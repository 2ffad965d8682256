"""Some pixels from all over a scene, to judge it by before a long pass."""

import numpy as np
import rasterio

from stargeo.data.passes import LEAST_CACHE
from stargeo.data.preprocessing import has_data
from stargeo.data.scene import Scene
from stargeo.formats.pixel_grid import TILE

MOST_WINDOWS = 16
MOST_VALUES = 2_000_000


def sample_pixels(scene: Scene) -> np.ndarray:
    """Return (pixels, steps, bands) from a few windows, drawn among those that hold data."""
    windows, random = list(scene.grid.windows()), np.random.default_rng(0)
    shape = scene.n_steps, len(scene.band_names)
    n_pixels = min(scene.grid.height * scene.grid.width, MOST_WINDOWS * TILE**2)
    share = min(MOST_VALUES / (n_pixels * shape[0] * shape[1]), 1)
    parts = [np.empty((0, *shape), np.float32)]
    with rasterio.Env(GDAL_CACHEMAX=LEAST_CACHE + scene.cache_bytes):
        for index in random.permutation(len(windows)):
            raw = scene.read(windows[index])
            if len(seen := np.flatnonzero(has_data(raw))):
                parts.append(raw[random.permutation(seen)[: int(np.ceil(share * len(seen)))]])
            if len(parts) > MOST_WINDOWS:
                break
    return np.concatenate(parts)
