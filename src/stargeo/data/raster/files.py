"""A scene whose bands lie in raster files."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from stargeo.core.errors import StargeoError
from stargeo.data.nodata import HUGE, blank_out
from stargeo.data.raster.file_lists import (
    SAME_PLACE,
    check_series,
    layer_names,
    least_overlap,
    training_order,
    unmatched,
)
from stargeo.data.raster.file_names import distinctive, matching_order, order_of, short_names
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


def open_raster(path: Path) -> DatasetReader:
    """Open a raster, georeferenced or not."""
    if not path.exists():
        raise StargeoError(f"there is no file {path}: check the path")
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            file = rasterio.open(path)
    except RasterioError as error:
        raise StargeoError(
            f"{path} is not a readable raster ({error}): export it as a GeoTIFF, or fetch it again"
        ) from None
    if not file.count:
        raise StargeoError(f"{path} has no bands of its own: export one layer as a GeoTIFF")
    if file.dtypes[0].startswith("complex"):
        raise StargeoError(f"{path} holds complex numbers: export their amplitude, or two bands")
    return file


def grid_of(file: DatasetReader) -> PixelGrid:
    """Return where the file's pixels lie."""
    grid = PixelGrid(file.height, file.width, file.transform, file.crs or None)
    check_latitudes(grid, file.name)
    return grid


def check_latitudes(grid: PixelGrid, name: str) -> None:
    """Refuse a grid that claims to be in degrees, and cannot be."""
    reach = np.abs(grid.corners()[:, 1]).max()
    if grid.crs and grid.crs.is_geographic and reach > 90.5:
        raise StargeoError(
            f"the CRS of {name} is in degrees, but its latitudes reach {reach:g}, beyond 90: "
            "give it the CRS that its coordinates are in"
        )


def on_grid(file: DatasetReader, grid: PixelGrid) -> DatasetReader | WarpedVRT:
    """Return the file as seen on `grid`, by nearest pixel. What it does not cover is masked."""
    own = grid_of(file)
    same_pixels = (own.height, own.width) == (grid.height, grid.width) and (
        (~grid.transform @ own.transform).almost_equals(Affine.identity(), 1e-6)
    )
    if same_pixels and (own.crs == grid.crs or None in (own.crs, grid.crs)):
        return file
    if (own.crs is None) != (grid.crs is None) or own.transform.is_identity:
        raise StargeoError(
            f"{file.name} is not on the imagery's grid, and one of them has no CRS to align it "
            "by: give both a CRS, or resample it to the imagery"
        )
    if len(set(map(str, file.nodatavals))) > 1:  # The first band's would be applied to all.
        raise StargeoError(
            f"{file.name} is not on the imagery's grid, and its bands differ in their nodata "
            "value: list the bands' own files, or resample it to the imagery"
        )
    plane = 'LOCAL_CS["plane",UNIT["metre",1]]'
    return WarpedVRT(
        file,
        src_crs=own.crs or plane,
        crs=grid.crs or plane,
        transform=grid.transform,
        width=grid.width,
        height=grid.height,
        resampling=Resampling.nearest,
        tolerance=0.01,
        dtype="float64",
        nodata=np.nan,
    )


def read_values(
    file: DatasetReader | WarpedVRT,
    bands: list[int],
    window: Window | None = None,
    dtype: str = "float32",
) -> np.ndarray:
    """Return (bands, rows, columns) as floats, with NaN where the file has no data."""
    with _reading(file):
        values = file.read(bands, window=window, out_dtype=dtype)
        flags, codes = file.mask_flag_enums, file.nodatavals  # In a VRT, each band has its own.
        for layer, band in zip(values, bands, strict=True):
            if MaskFlags.nodata in flags[band - 1]:  # Comparing is quicker than GDAL's mask.
                blank_out(layer, codes[band - 1])
            elif MaskFlags.all_valid not in flags[band - 1]:
                layer[file.read_masks(band, window=window) == 0] = np.nan
    if file.dtypes[0].startswith("float"):
        values[np.abs(values) >= HUGE] = np.nan
    return values


def band_reader(file: DatasetReader, grid: PixelGrid, band: int) -> Callable[[Window], np.ndarray]:
    """Return what reads a window of one band on `grid`, as floats that keep every code exact."""
    small = np.dtype(file.dtypes[band - 1]).itemsize <= 2 or file.dtypes[band - 1] == "float32"
    aligned = on_grid(file, grid)
    return lambda window: read_values(aligned, [band], window, "f4" if small else "f8")[0]


def rescale(
    values: np.ndarray, bands: list[int], scales: Sequence[float], offsets: Sequence[float]
) -> None:
    """Apply a file's scales and offsets to the layers that were read from it, in place."""
    for layer, band in zip(values, bands, strict=True):
        if (scales[band - 1], offsets[band - 1]) != (1, 0):
            layer[:] = layer * scales[band - 1] + offsets[band - 1]


@contextmanager
def _reading(file: DatasetReader | WarpedVRT) -> Iterator[None]:
    try:
        with rasterio.Env():  # Outside one, GDAL prints its own complaints.
            yield
    except RasterioError:
        name = file.src_dataset.name if isinstance(file, WarpedVRT) else file.name
        raise StargeoError(f"{name} is cut short or damaged: fetch it again") from None


def data_bands(file: DatasetReader) -> list[int]:
    """Return the numbers of the bands that are not transparency."""
    kinds = zip(file.indexes, file.colorinterp, strict=True)
    bands = [band for band, kind in kinds if kind != ColorInterp.alpha]
    if len(bands) < file.count and not np.isin(_sample(file, file.count), (0, 255, 65535)).all():
        # GDAL marks any fourth byte band as alpha, and so hides the near infrared of aerial photos.
        raise StargeoError(
            f"band {file.count} of {file.name} is marked as transparency but holds measurements: "
            f"clear the mark with `rio edit-info --colorinterp {file.count}=undefined`"
        )
    return bands


def _sample(file: DatasetReader, band: int) -> np.ndarray:
    with _reading(file):
        return file.read(band, out_shape=(min(file.height, TILE), min(file.width, TILE)))


def _band_names(descriptions: list[str | None], n_bands: int) -> list[str]:
    """Use the files' own names where every date agrees on them, else band_1, band_2, ..."""
    first = descriptions[:n_bands]
    if all(first) and len(set(first)) == n_bands and set(descriptions) == set(first):
        if descriptions != first * (len(descriptions) // n_bands):
            raise StargeoError("the dates name their bands in different orders: stack them alike")
        return [str(name) for name in first]
    return numbered_bands(n_bands)
