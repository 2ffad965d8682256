"""Imagery and labels in `.npy` files, as the STAR paper's authors share theirs."""

from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.windows import Window

from stargeo.core.errors import StargeoError
from stargeo.data.nodata import HUGE, blank_out
from stargeo.data.raster.labels import Labels
from stargeo.data.scene import Scene, numbered_bands
from stargeo.formats.pixel_grid import PixelGrid


class ArrayScene(Scene):
    """(rows, columns, bands), or (rows, columns, steps, bands). Coordinates count pixels."""

    def __init__(self, path: Path, steps: int | None = None, nodata: float | None = None) -> None:
        self.nodata = [] if nodata is None else [nodata]
        self.array = _mapped(path)
        shape = self.array.shape
        self.n_steps = steps or (shape[2] if len(shape) == 4 else 1)
        n_values = int(np.prod(shape[2:]))
        if len(shape) not in (3, 4) or not self.array.size or n_values % self.n_steps:
            raise StargeoError(
                f"{path} has shape {shape}: give (rows, columns, bands) or (rows, columns, steps, "
                "bands)" + (f", with {steps} equal steps" if steps else "")
            )
        self.grid = PixelGrid(shape[0], shape[1], Affine.identity(), None)
        self.band_names = numbered_bands(n_values // self.n_steps)

    def read(self, window: Window) -> np.ndarray:
        values = np.array(self.array[window.toslices()], np.float32, order="C")
        for code in self.nodata:
            blank_out(values, code)
        values[np.abs(values) >= HUGE] = np.nan
        return values.reshape(-1, self.n_steps, len(self.band_names))


def read_label_array(path: Path, grid: PixelGrid) -> Labels:
    """Return the labels. A negative one is none."""
    labels = _mapped(path)
    if labels.shape != (grid.height, grid.width):
        raise StargeoError(
            f"{path} has shape {labels.shape}, and the imagery is {grid.height} x {grid.width} "
            "pixels: give one label for each pixel"
        )
    found = Labels.read(grid, lambda strip: labels[strip.toslices()].astype(np.float64))
    return found.where(found.values >= 0)


def _mapped(path: Path) -> np.ndarray:
    try:
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise StargeoError(f"{path} is not a whole .npy array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise StargeoError(f"{path} holds {array.dtype}: give an array of numbers")
    return array
