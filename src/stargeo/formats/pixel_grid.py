"""Where a raster's pixels lie, and the windows in which it is read and written."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

TILE = 256  # pixels a side of a window, and of the tiles in the GeoTIFFs that we write
STRIP_PIXELS = 1 << 22


@dataclass(frozen=True)
class PixelGrid:
    """Where a raster's pixels lie."""

    height: int
    width: int
    transform: Affine
    crs: CRS | None

    def windows(self) -> Iterator[Window]:
        """Cover the grid with tiles, row by row."""
        for row in range(0, self.height, TILE):
            for col in range(0, self.width, TILE):
                yield Window(col, row, min(TILE, self.width - col), min(TILE, self.height - row))

    def strips(self) -> Iterator[Window]:
        """Cover the grid with whole rows, a few million pixels at a time."""
        height = max(1, STRIP_PIXELS // self.width)
        for row in range(0, self.height, height):
            yield Window(0, row, self.width, min(height, self.height - row))

    def pixels_in(self, window: Window) -> np.ndarray:
        """Return row * width + column of the window's pixels, row by row."""
        rows, cols = (np.arange(*span) for span in window.toranges())
        return (rows[:, None] * self.width + cols).ravel()

    def centres(self, pixels: np.ndarray) -> np.ndarray:
        """Return the x and y of the pixels' centres."""
        rows, cols = np.divmod(pixels, self.width)
        a, b, c, d, e, f = self.transform[:6]
        rows, cols = rows + 0.5, cols + 0.5
        return np.column_stack([a * cols + b * rows + c, d * cols + e * rows + f])

    def corners(self) -> np.ndarray:
        """Return the x and y of the four outermost pixels' centres."""
        last_row = (self.height - 1) * self.width
        return self.centres(np.array([0, self.width - 1, last_row, last_row + self.width - 1]))

    def spacing(self, stride: int) -> tuple[float, float]:
        """Return the x and y that `stride` pixels span. y is positive if it grows down the page."""
        a, b, _, d, e, _ = self.transform[:6]
        rows_go_up = e > 0 and self.crs is None
        return (abs(a) + abs(b)) * stride, (abs(d) + abs(e)) * stride * (1 if rows_go_up else -1)
