"""Choosing the grid of the composites, and reading band files onto it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.transform import array_bounds
from rasterio.warp import Resampling, reproject
from rasterio.windows import Window

from stargeo.core.errors import StargeoError
from stargeo.data.sentinel2.conventions import Bounds, project_box
from stargeo.data.sentinel2.products import File
from stargeo.formats.pixel_grid import PixelGrid

MOST_PIXELS = 1_000_000_000  # 33 tiles at 20 m
SLACK = 1e-6  # of a pixel: edges this close are the same edge


@contextmanager
def opened(file: File) -> Iterator[rasterio.DatasetReader]:
    """Open a band, and turn a failure to read it into a message that names it."""
    try:
        with rasterio.open(file.gdal_name) as raster:
            yield raster
    except RasterioError as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise StargeoError(f"{file.location} cannot be read ({cause}): download it again") from None


def grid_of(file: File) -> PixelGrid:
    """Return where a band's pixels lie."""
    with opened(file) as raster:
        if raster.crs is None or not raster.crs.is_projected:
            raise StargeoError(f"{file.location} has no projected CRS: use the product's own file")
        return PixelGrid(raster.height, raster.width, raster.transform, raster.crs)


def bounds_of(grid: PixelGrid, crs: CRS | str | None = None) -> Bounds:
    """Return the box around a grid, in its own CRS or another."""
    bounds = array_bounds(grid.height, grid.width, grid.transform)
    return project_box(bounds, grid.crs, crs or grid.crs)


def covering_grid(
    footprints: Sequence[PixelGrid], box: tuple[Bounds, CRS] | None, resolution: float
) -> PixelGrid:
    """Cover the box, or else all footprints, with pixels that line up with the products' own."""
    zones = Counter(grid.crs for grid in footprints)
    crs = box[1] if box and box[1] in list(zones) else zones.most_common(1)[0][0]
    anchor = next(grid.transform for grid in footprints if grid.crs == crs)
    boxes = np.array([bounds_of(grid, crs) for grid in footprints])
    whole = (*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0))
    west, south, east, north = project_box(*box, crs) if box else whole
    lattice = Affine(resolution, 0, anchor.c, 0, -resolution, anchor.f)
    window = window_around((west, south, east, north), lattice)
    if window.height * window.width > MOST_PIXELS:
        raise StargeoError(
            f"the region is {window.height:,} x {window.width:,} pixels, and the limit is "
            f"{MOST_PIXELS:,}: set dataset.tile, dataset.bbox or a coarser dataset.resolution"
        )
    return part_of(PixelGrid(0, 0, lattice, crs), window)


def part_of(grid: PixelGrid, window: Window) -> PixelGrid:
    """Return the grid of a window."""
    a, b, c, d, e, f = grid.transform[:6]
    col, row = window.col_off, window.row_off
    moved = Affine(a, b, c + a * col + b * row, d, e, f + d * col + e * row)
    return PixelGrid(window.height, window.width, moved, grid.crs)


def read_onto(
    grid: PixelGrid, file: File, prepare: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return a band on the grid, as float32 with NaN where it has no data.

    `prepare` turns the file's values into floats and NaN *before* they are resampled. Finer
    pixels are averaged without the NaNs; otherwise the nearest pixel is taken.
    """
    with opened(file) as raster:
        if np.dtype(raster.dtypes[0]).kind == "f":
            raise StargeoError(
                f"{file.location} holds decimals, where L2A bands hold whole numbers: use the "
                "product's own files, or give dataset.path a list of ready stacks"
            )
        whole = PixelGrid(raster.height, raster.width, raster.transform, raster.crs)
        window = window_around(bounds_of(grid, raster.crs), raster.transform)
        values = _read_padded(raster, window, prepare)
    source = part_of(whole, window)
    factor = grid.transform.a / source.transform.a
    same_box = source.crs == grid.crs and np.allclose(bounds_of(source), bounds_of(grid), 0, 1e-3)
    if same_box and factor.is_integer():
        return _block_mean(values, int(factor))
    result = np.full((grid.height, grid.width), np.nan, np.float32)
    reproject(
        values,
        result,
        src_transform=source.transform,
        src_crs=source.crs,
        src_nodata=np.nan,
        dst_transform=grid.transform,
        dst_crs=grid.crs,
        dst_nodata=np.nan,
        resampling=Resampling.average if factor > 1 else Resampling.nearest,
    )
    return result


def window_around(bounds: Bounds, transform: Affine) -> Window:
    """Return the whole pixels that cover a box. They may reach beyond the raster."""
    west, south, east, north = bounds
    col = math.floor((west - transform.c) / transform.a + SLACK)
    row = math.floor((north - transform.f) / transform.e + SLACK)
    last_col = math.ceil((east - transform.c) / transform.a - SLACK)
    last_row = math.ceil((south - transform.f) / transform.e - SLACK)
    return Window(col, row, last_col - col, last_row - row)


def _read_padded(
    raster: rasterio.DatasetReader, window: Window, prepare: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    (top, bottom), (left, right) = window.toranges()
    rows = max(top, 0), min(bottom, raster.height)
    cols = max(left, 0), min(right, raster.width)
    values = np.full((window.height, window.width), np.nan, np.float32)
    if rows[0] < rows[1] and cols[0] < cols[1]:
        inside = np.s_[rows[0] - top : rows[1] - top, cols[0] - left : cols[1] - left]
        raw = raster.read(1, window=(rows, cols))
        values[inside] = prepare(raw)
        if raster.nodata is not None:
            values[inside][raw == raster.nodata] = np.nan
    return values


def _block_mean(values: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1:
        return values
    present = ~np.isnan(values)
    values[~present] = 0
    corners = [np.s_[row::factor, col::factor] for row in range(factor) for col in range(factor)]
    count = sum(present[corner].astype(np.float32) for corner in corners)
    with np.errstate(invalid="ignore"):
        return np.divide(sum(values[corner] for corner in corners), count)
