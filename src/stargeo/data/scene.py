"""Imagery of any size, read a window at a time."""

from abc import ABC, abstractmethod

import numpy as np
from rasterio.windows import Window

from stargeo.formats.pixel_grid import PixelGrid


class Scene(ABC):
    """Bands at one or more dates, on one grid."""

    grid: PixelGrid
    n_steps: int
    band_names: list[str]  # of one step
    cache_bytes = 0  # what GDAL must keep decoded for a pass over the windows to be quick

    @abstractmethod
    def read(self, window: Window) -> np.ndarray:
        """Return new float32 (pixels, steps, bands), row by row, with NaN for no data.

        Several threads may call this at once.
        """

    def read_with_halo(self, window: Window, halo: int) -> np.ndarray:
        """Return the window and `halo` pixels on each side, as new (rows, columns, steps, bands).

        Pixels beyond the scene's edge are NaN, like any others without data.
        """
        (top, bottom), (left, right) = window.toranges()
        above, below = min(halo, top), min(halo, self.grid.height - bottom)
        before, after = min(halo, left), min(halo, self.grid.width - right)
        inside = Window.from_slices((top - above, bottom + below), (left - before, right + after))
        values = self.read(inside)
        image = values.reshape(inside.height, inside.width, *values.shape[1:])
        if above == below == before == after == halo:
            return image
        margins = [(halo - above, halo - below), (halo - before, halo - after), (0, 0), (0, 0)]
        return np.pad(image, margins, constant_values=np.nan)

    def as_stored(self, value: float, step: int, band: int) -> float:
        """Return a value that was read as its file holds it, which is what nodata refers to."""
        return float(str(np.float32(value)))


def numbered_bands(count: int) -> list[str]:
    """Return the names of bands that have none of their own."""
    return [f"band_{number + 1}" for number in range(count)]
