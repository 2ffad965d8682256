"""A scene whose bands lie in raster files."""

import threading
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from stargeo.core.errors import StargeoError
from stargeo.data.nodata import blank_out
from stargeo.data.raster.file_lists import (
    SAME_PLACE,
    check_series,
    layer_names,
    least_overlap,
    training_order,
    unmatched,
)
from stargeo.data.raster.file_names import distinctive, matching_order, order_of, short_names
from stargeo.data.raster.reading import (
    data_bands,
    grid_of,
    on_grid,
    open_raster,
    read_values,
    rescale,
)
from stargeo.data.scene import Scene, numbered_bands
from stargeo.formats.pixel_grid import TILE, PixelGrid

MOST_VALUES_PER_PIXEL = 5_000


class RasterScene(Scene):
    """One file per date, or one file whose bands are `steps` dates, time-major.

    Files on other grids are resampled to the first one's.
    """

    def __init__(
        self, paths: Sequence[Path], steps: int | None = None, nodata: float | None = None
    ) -> None:
        self.nodata = [] if nodata is None else [nodata]
        self.n_steps = steps or len(paths)
        self._lock = threading.Lock()  # GDAL's handles are not safe to share between threads.
        self._fixed_grid: PixelGrid | None = None
        self._open(paths)

    @classmethod
    def for_training(cls, paths: Sequence[Path], steps: int | None, nodata: float | None) -> Self:
        """Open the files, unless it is in doubt whether they are dates, or in which order."""
        layers = cls(paths, 1)
        first, *others = layers._descriptions
        are_alike = len(first) > 1 and all(first) and all(own == first for own in others)
        check_series(paths, steps, are_alike and layers._overlap >= SAME_PLACE)
        return cls(paths, steps, nodata)

    def _open(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)
        files = [open_raster(path) for path in paths]
        self.grid = self._fixed_grid or grid_of(files[0])
        self._bands = [data_bands(file) for file in files]
        self._files = [on_grid(file, self.grid) for file in files]
        self._overlap = least_overlap(files)
        n_values = self._check_band_counts()
        self._scaling = [(file.scales, file.offsets) for file in files]
        self._order: list[int] | None = None
        self._descriptions = [[f.descriptions[b - 1] for b in own] for f, own in self._each(files)]
        names = [name for own in self._descriptions for name in own]
        self.band_names = _band_names(names, n_values // self.n_steps)
        if len(files) > self.n_steps:
            self.band_names = self._names_by_file() or self.band_names
        if n_values == len(files):  # A file of one band is known by its own name.
            names = [name or path.stem for name, path in zip(names, paths, strict=True)]
        self._layer_names = names if all(names) else numbered_bands(n_values)
        # A file stored in strips is decoded a full row of windows at a time.
        self.cache_bytes = sum(
            max(TILE, file.block_shapes[0][0]) * max(TILE, file.block_shapes[0][1]) * 2 * len(bands)
            * np.dtype(file.dtypes[0]).itemsize
            for file, bands in self._each(files)
        )  # fmt: skip

    def read(self, window: Window) -> np.ndarray:
        layers = [self._read_file(index, window) for index in range(len(self._files))]
        by_pixel = np.ascontiguousarray(np.concatenate(layers).T)
        ordered = by_pixel if self._order is None else by_pixel.take(self._order, axis=1)
        return ordered.reshape(len(by_pixel), self.n_steps, -1)

    def as_stored(self, value: float, step: int, band: int) -> float:
        place = step * len(self.band_names) + band
        file, number = self._sources()[self._order[place] if self._order else place]
        scale, offset = (each[number - 1] for each in self._scaling[file])
        if (scale, offset) != (1, 0):
            value = round((value - offset) / scale, 1) + 0.0
        return super().as_stored(value, step, band)

    def select(
        self, names: list[str], columns: list[str] | None = None, trained_on: Sequence[Path] = ()
    ) -> None:
        """Give the bands in the order of `names`, and the dates in the order of training.

        `columns` are those of a table that trained the run. Their order is not the user's, so
        then every band needs a name. `trained_on` are the files of a run on imagery.
        """
        by_column = columns and order_of(columns, self._layer_names)
        is_unnamed = columns is None and names == numbered_bands(len(names))
        if len(self.paths) > 1 and not by_column and (self.n_steps > 1 or is_unnamed):
            self._open(training_order(self.paths, trained_on, self.n_steps))
        if by_column:
            self._order = by_column
        elif order := self._band_order(names):
            first = self._sources()[order[0]][0]
            if first and columns is None:  # The map lies on the grid of the run's first layer.
                self._lead_with(first)
                order = self._band_order(names) or order
            self._order = [step * len(order) + i for step in range(self.n_steps) for i in order]
        elif is_unnamed or (columns is None and self.band_names == numbered_bands(len(names))):
            return  # Bands without names are taken as they come.
        elif len(self.paths) > self.n_steps:
            raise unmatched(self.band_names, names)
        else:
            raise StargeoError(
                f"{self.paths[0]} has the bands {', '.join(self.band_names)}, and the run needs "
                f"{', '.join(names)}: give those bands, under those names"
            )
        self.band_names = names
        if self._order == sorted(self._order):
            self._order = None

    def selected(self, names: list[str], trained_on: Sequence[Path]) -> Self:
        """Return a copy after `select`, but on this scene's grid, where its labels lie."""
        scene = copy(self)
        scene._fixed_grid = self.grid
        scene.select(names, None, trained_on)
        return scene

    def _band_order(self, names: list[str]) -> list[int] | None:
        """Return where each of the names is among one date's bands."""
        if len(self.paths) <= self.n_steps:
            return order_of(names, self.band_names)
        files = short_names(self.paths[: len(self.paths) // self.n_steps])
        spellings = [self.band_names, distinctive(files), files]
        orders = (
            matching_order(names, own) for own in spellings if len(own) == len(self.band_names)
        )
        return next(filter(None, orders), None)

    def _lead_with(self, file: int) -> None:
        """Turn each date's list of files round, so that it starts with the given one."""
        by_date = np.array(self.paths).reshape(self.n_steps, -1)
        self._open(np.roll(by_date, -file, axis=1).ravel().tolist())

    def _names_by_file(self) -> list[str] | None:
        """Name the bands of dates that take several files each, if all dates agree."""
        n_files = len(self.paths) // self.n_steps
        dates = [slice(first, first + n_files) for first in range(0, len(self.paths), n_files)]
        first, *others = (layer_names(self.paths[at], self._descriptions[at]) for at in dates)
        for names in others:
            if names != first and order_of(first, names):
                raise StargeoError(
                    "the dates list their bands in different orders: list them alike"
                )
        is_named = order_of(first, first) and all(names == first for names in others)
        return first if is_named else None

    def _sources(self) -> list[tuple[int, int]]:
        """Return the file and band of each of a pixel's values."""
        return [(file, band) for file, bands in enumerate(self._bands) for band in bands]

    def _read_file(self, index: int, window: Window) -> np.ndarray:
        with self._lock:
            values = read_values(self._files[index], self._bands[index], window)
        for code in self.nodata:
            blank_out(values, code)
        rescale(values, self._bands[index], *self._scaling[index])
        return values.reshape(len(values), -1)

    def _each(self, files: list[DatasetReader]) -> list[tuple[DatasetReader, list[int]]]:
        return list(zip(files, self._bands, strict=True))

    def _check_band_counts(self) -> int:
        counts = [len(bands) for bands in self._bands]
        if self.n_steps == len(counts):
            for path, count in zip(self.paths, counts, strict=True):
                if count != counts[0]:
                    raise StargeoError(
                        f"{path} has {count} band(s) and {self.paths[0]} has {counts[0]}: each "
                        "date needs the same bands (for layers of one date, set dataset.steps=1)"
                    )
        if sum(counts) % self.n_steps:
            raise StargeoError(
                f"the {sum(counts)} bands of {self.paths[0]} do not make {self.n_steps} equal steps"
            )
        file_ends = set(np.cumsum(counts))
        step_ends = set(np.arange(1, self.n_steps + 1) * (sum(counts) // self.n_steps))
        if not (file_ends <= step_ends or step_ends <= file_ends):
            raise StargeoError(
                f"{len(counts)} files of {counts[0]} band(s), such as {self.paths[0]}, do not make "
                f"{self.n_steps} steps of {min(step_ends)}: give one file for each step"
            )
        if sum(counts) > MOST_VALUES_PER_PIXEL:
            raise StargeoError(
                f"{self.paths[0]} has {sum(counts):,} values a pixel, and the limit is "
                f"{MOST_VALUES_PER_PIXEL:,}: use fewer bands or dates"
            )
        return sum(counts)


def _band_names(descriptions: list[str | None], n_bands: int) -> list[str]:
    """Use the files' own names where every date agrees on them, else band_1, band_2, ..."""
    first = descriptions[:n_bands]
    if all(first) and len(set(first)) == n_bands and set(descriptions) == set(first):
        if descriptions != first * (len(descriptions) // n_bands):
            raise StargeoError("the dates name their bands in different orders: stack them alike")
        return [str(name) for name in first]
    return numbered_bands(n_bands)
