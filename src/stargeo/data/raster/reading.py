"""Opening one raster file, and reading its bands on a grid, with NaN where it has no data."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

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
from stargeo.formats.pixel_grid import TILE, PixelGrid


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
