"""One pass over a scene, on every core and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import rasterio
from rasterio.windows import Window
from tqdm import tqdm

from stargeo.core.compiled import n_threads, one_blas_thread
from stargeo.data.preprocessing import has_data
from stargeo.data.scene import Scene
from stargeo.formats.pixel_grid import PixelGrid

Result = TypeVar("Result")
LEAST_CACHE = 32 << 20


def each_window(
    scene: Scene, work: Callable[[Window], Result], label: str
) -> Iterator[tuple[Window, Result]]:
    """Yield each window with its result, in order, working only a few windows ahead."""
    windows = list(scene.grid.windows())
    pending: deque[Future[Result]] = deque()
    ahead = 2 * n_threads()
    # GDAL's default cache is a share of the machine's memory, which a large scene would fill.
    with (
        rasterio.Env(GDAL_CACHEMAX=LEAST_CACHE + scene.cache_bytes),
        one_blas_thread(),  # The windows already fill the cores.
        ThreadPoolExecutor(n_threads()) as pool,
    ):
        pending.extend(pool.submit(work, window) for window in windows[:ahead])
        for index, window in enumerate(tqdm(windows, label, leave=False, disable=None)):
            result = pending.popleft().result()
            if index + ahead < len(windows):
                pending.append(pool.submit(work, windows[index + ahead]))
            yield window, result


def find_in_window(
    grid: PixelGrid, window: Window, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the ascending `pixels` lie in the window, and their places within it."""
    row_starts = (window.row_off + np.arange(window.height)) * grid.width + window.col_off
    firsts = np.searchsorted(pixels, row_starts)
    counts = np.searchsorted(pixels, row_starts + window.width) - firsts
    found = np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
    shifts = row_starts - np.arange(window.height) * window.width
    return found, pixels[found] - np.repeat(shifts, counts)


def read_pixels(scene: Scene, pixel_sets: list[np.ndarray]) -> list[np.ndarray]:
    """Return (pixels, steps, bands) for each ascending set, reading only the windows needed."""
    shape = (scene.n_steps, len(scene.band_names))
    values = [np.empty((len(pixels), *shape), np.float32) for pixels in pixel_sets]

    def gather(window: Window) -> None:
        places = [find_in_window(scene.grid, window, pixels) for pixels in pixel_sets]
        if any(len(found) for found, _ in places):
            seen = scene.read(window)
            for target, (found, within) in zip(values, places, strict=True):
                target[found] = seen[within]

    deque(each_window(scene, gather, "reading"), maxlen=0)
    return values


def holding_data(scene: Scene, pixels: np.ndarray) -> np.ndarray:
    """Return which of the ascending pixels hold any observation, without keeping their values."""
    seen = np.zeros(len(pixels), bool)

    def look(window: Window) -> None:
        found, within = find_in_window(scene.grid, window, pixels)
        if len(found):
            seen[found] = has_data(scene.read(window)[within])

    deque(each_window(scene, look, "reading"), maxlen=0)
    return seen
