"""Half-month median composites, built a block at a time and kept on disk."""

from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path

import numpy as np
from rasterio.windows import Window, intersection
from tqdm import tqdm

from stargeo.core.compiled import in_parallel
from stargeo.core.errors import StargeoError
from stargeo.data.scene import Scene
from stargeo.data.sentinel2.cache import BlockCache, file_stamp
from stargeo.data.sentinel2.conventions import Bounds, overlap
from stargeo.data.sentinel2.products import Product
from stargeo.data.sentinel2.radiometry import QUANTIFICATION, Radiometry, masked_dn
from stargeo.data.sentinel2.regrid import bounds_of, part_of, read_onto
from stargeo.formats.pixel_grid import TILE, PixelGrid

BLOCK = 4 * TILE  # pixels a side: as large as a JPEG 2000 tile, so that few are decoded twice
GAP = np.iinfo(np.int16).min  # Blocks hold reflectance x 10,000 as int16.
RECIPE = 1  # Raise it when composites are made differently, so that cached ones are rebuilt.


@dataclass(frozen=True)
class Acquisition:
    """A product that is ready to be read."""

    product: Product
    radiometry: Radiometry
    bounds: Bounds  # in the CRS of the composites


class CompositeScene(Scene):
    """The median clear reflectance of each period. A pixel with no clear view in one is NaN."""

    def __init__(
        self,
        acquisitions: list[Acquisition],
        grid: PixelGrid,
        periods: list[tuple[date, date]],
        bands: list[str],
        masked: list[int],
        sources: list[Path],
        cache: Path | None,
    ) -> None:
        self.acquisitions, self.periods, self.masked = acquisitions, periods, sorted(masked)
        self.grid, self.n_steps, self.band_names = grid, len(periods), bands
        place = grid.height, grid.width, grid.transform[:6], str(grid.crs)
        where = [source.resolve() for source in sources]
        self.cache = BlockCache(cache, [RECIPE, BLOCK, where, place, periods, bands, self.masked])
        # Taken once: a file that changes during the run must not pass for what was read.
        self.stamps = [
            [each.product.day, vars(each.radiometry)]
            + [file_stamp(file.path) for file in each.product.bands.values()]
            for each in acquisitions
        ]

    def build(self) -> None:
        """Make every block that the cache lacks."""
        blocks = self._blocks_under(Window(0, 0, self.grid.width, self.grid.height))
        for block in tqdm(blocks, desc="composites", leave=False, disable=None):
            self._cached(block)

    def steps_with_products(self) -> list[bool]:
        """Say of each period whether a product dates from it."""
        days = [each.product.day for each in self.acquisitions]
        return [any(first <= day <= last for day in days) for first, last in self.periods]

    def steps_seen(self) -> list[bool]:
        """Say of each period whether it has a clear view, going by a lattice of pixels."""
        seen = np.zeros(self.n_steps, bool)
        for block in self._blocks_under(Window(0, 0, self.grid.width, self.grid.height)):
            stride = -(-min(block.height, block.width) // 32)
            seen |= (self._cached(block)[::stride, ::stride] != GAP).any(axis=(0, 1, 3))
        return seen.tolist()

    def check_gaps(self, seen: list[bool], max_gap: int) -> None:
        """Refuse more than `max_gap` periods in a row that were not seen."""
        steps = groupby(zip(seen, self.periods, strict=True), key=lambda step: step[0])
        gaps = [[period for _, period in run] for is_seen, run in steps if not is_seen]
        if len(gap := max(gaps, key=len, default=[])) > max_gap:
            raise StargeoError(
                f"there is no clear imagery from {gap[0][0]} to {gap[-1][1]}, which is {len(gap)} "
                f"of the {self.n_steps} steps: add products, or train with fewer dataset.months, "
                f"or with dataset.max_gap={len(gap)} to fill those steps from the others"
            )

    def read(self, window: Window) -> np.ndarray:
        shape = self.n_steps, len(self.band_names)
        stored = np.empty((window.height, window.width, *shape), np.int16)
        for block in self._blocks_under(window):
            shared = intersection(window, block)
            stored[_within(shared, window)] = self._cached(block)[_within(shared, block)]
        reflectance = np.divide(stored, QUANTIFICATION, dtype=np.float32)
        reflectance[stored == GAP] = np.nan
        return reflectance.reshape(-1, *shape)

    def _blocks_under(self, window: Window) -> list[Window]:
        (top, bottom), (left, right) = window.toranges()
        return [
            Window(col, row, min(BLOCK, self.grid.width - col), min(BLOCK, self.grid.height - row))
            for row in range(top - top % BLOCK, bottom, BLOCK)
            for col in range(left - left % BLOCK, right, BLOCK)
        ]

    def _cached(self, block: Window) -> np.ndarray:
        grid = part_of(self.grid, block)
        box = bounds_of(grid)
        seen = [i for i, each in enumerate(self.acquisitions) if overlap(each.bounds, box)]
        return self.cache.get(
            f"{block.row_off}_{block.col_off}",
            inputs=[self.stamps[i] for i in seen],
            build=lambda: self._series(grid, [self.acquisitions[i] for i in seen]),
        )

    def _series(self, grid: PixelGrid, acquisitions: list[Acquisition]) -> np.ndarray:
        """Return int16 (rows, columns, steps, bands)."""
        series = np.empty((grid.height, grid.width, self.n_steps, len(self.band_names)), np.int16)

        def fill(step: int) -> None:
            first, last = self.periods[step]
            during = [each for each in acquisitions if first <= each.product.day <= last]
            series[:, :, step] = self._composite(grid, during)

        in_parallel(fill, range(self.n_steps))
        return series

    def _composite(self, grid: PixelGrid, acquisitions: list[Acquisition]) -> np.ndarray:
        views = [(each, self._clear(grid, each.product)) for each in acquisitions]
        views = [(each, clear) for each, clear in views if clear.any()]
        composite = np.full((grid.height, grid.width, len(self.band_names)), GAP, np.int16)
        for index, band in enumerate(self.band_names if views else []):
            # Duplicates, half-filled scenes and overlapping tiles of one day count once.
            days = groupby(views, key=lambda view: view[0].product.day)
            median = _median(np.stack([_mosaic(grid, band, list(day)) for _, day in days]))
            rounded = np.rint(median).clip(GAP + 1, np.iinfo(np.int16).max)
            composite[:, :, index] = np.where(np.isnan(rounded), GAP, rounded)
        return composite

    def _clear(self, grid: PixelGrid, product: Product) -> np.ndarray:
        if not self.masked:
            return np.ones((grid.height, grid.width), bool)
        masked_share = read_onto(
            grid, product.bands["SCL"], lambda scl: np.isin(scl, self.masked).astype(np.float32)
        )
        return masked_share == 0


def _mosaic(grid: PixelGrid, band: str, views: list[tuple[Acquisition, np.ndarray]]) -> np.ndarray:
    """Return reflectance x 10,000 from the first product that has a clear value at each pixel."""
    mosaic = np.full((grid.height, grid.width), np.nan, np.float32)
    for acquisition, clear in views:
        wanted = clear & np.isnan(mosaic)
        if wanted.any():
            values = read_onto(grid, acquisition.product.bands[band], masked_dn)
            values += acquisition.radiometry.offsets[band]
            values *= QUANTIFICATION / acquisition.radiometry.quantification
            np.copyto(mosaic, values, where=wanted)
    return mosaic


def _median(days: np.ndarray) -> np.ndarray:
    """Return the median over the first axis without NaNs."""
    # A period has few days, so sort whole planes by exchanges. Each sends NaN to the end.
    for end in range(len(days) - 1, 0, -1):
        for day in range(end):
            days[day], days[day + 1] = (
                np.fmin(*days[day : day + 2]),
                np.maximum(*days[day : day + 2]),
            )
    count = (~np.isnan(days)).sum(axis=0, keepdims=True)
    lower = np.take_along_axis(days, np.maximum(count - 1, 0) // 2, axis=0)
    upper = np.take_along_axis(days, count // 2, axis=0)
    return (lower[0] + upper[0]) / 2


def _within(part: Window, whole: Window) -> tuple[slice, slice]:
    col, row = part.col_off - whole.col_off, part.row_off - whole.row_off
    return Window(col, row, part.width, part.height).toslices()
