"""From paths and settings to a scene: composites of products, a ready stack, or an array."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stargeo.core.errors import StargeoError
from stargeo.data.raster.files import RasterScene
from stargeo.data.scene import Scene
from stargeo.data.sentinel2.arrays import ArrayScene
from stargeo.data.sentinel2.composite import Acquisition, CompositeScene
from stargeo.data.sentinel2.conventions import (
    band_list,
    half_months,
    overlap,
    read_box,
    tile_name,
)
from stargeo.data.sentinel2.products import Product, find_products, is_band_file
from stargeo.data.sentinel2.radiometry import radiometry
from stargeo.data.sentinel2.regrid import bounds_of, covering_grid, grid_of
from stargeo.formats.pixel_grid import PixelGrid

SCL_CLASSES = range(12)
UNUSUAL_BANDS = {"B01", "B09"}  # which star-fetch gets only when asked


@dataclass(frozen=True, kw_only=True)
class Imagery:
    """The keys of `dataset=sentinel2_cdl` that describe the imagery."""

    paths: list[Path]
    bands: list[str]
    months: list[int]
    masked: list[int]
    resolution: float | None = None
    year: int | None = None
    tile: str | None = None
    bbox: list[float] | None = None
    crs: str | None = None
    offset: float | None = None
    steps: int | None = None
    nodata: float | None = None
    cache: Path | None = None

    def scene(self, for_training: bool = False) -> Scene:
        """Open the imagery. Composites are not built until they are read."""
        for path in self.paths:
            if not path.exists():
                raise StargeoError(f"there is no imagery at {path}: {self.remedy('path')}")
        ready = [path for path in self.paths if _is_ready(path)]
        if not ready:
            if self.steps or self.nodata is not None:
                raise StargeoError(
                    "dataset.steps and dataset.nodata are for ready stacks and arrays: leave them "
                    "out for products, whose steps are the halves of dataset.months"
                )
            return self._composites()
        is_array = any(path.suffix == ".npy" for path in ready)
        if len(self.paths) > (1 if is_array else len(ready)):
            raise StargeoError("dataset.path mixes kinds: give products, stacks, or one .npy file")
        if self.bbox or self.tile or self.resolution or self.offset is not None:
            raise StargeoError(
                f"{ready[0]} is used whole and as it is: leave out dataset.bbox, dataset.tile, "
                "dataset.resolution and the offset, which apply to products"
            )
        if is_array:
            return ArrayScene(ready[0], self.steps, self.nodata)
        opener = RasterScene.for_training if for_training else RasterScene
        return opener(ready, self.steps, self.nodata)

    def remedy(self, key: str) -> str:
        """Return the end of a message about missing data."""
        return f"set dataset.{key}, or download it with `{self.fetch_command()}`"

    def fetch_command(self) -> str:
        """Return the `star-fetch` command that gets this imagery and its labels."""
        tile = self.tile or (None if self.bbox else "11SKA")
        keys: dict[str, Any] = {"year": self.year or 2018, "tile": tile, "bbox": self.bbox}
        keys |= {"crs": self.crs, "months": self.months}
        if set(band_list(self.bands)) & UNUSUAL_BANDS:
            keys["bands"] = self.bands
        if self.paths[0].name == "sentinel2":
            keys["folder"] = self.paths[0].parent
        words = [
            f"{key}=[{','.join(map(str, value))}]" if isinstance(value, list) else f"{key}={value}"
            for key, value in keys.items()
            if value
        ]
        return shlex.join(["star-fetch", *words])

    def _composites(self) -> CompositeScene:
        bands = band_list(self.bands)
        if not set(self.masked) <= set(SCL_CLASSES):
            raise StargeoError(f"dataset.masked is {self.masked}: SCL classes are 0 to 11")
        box = read_box(self.bbox, self.crs) if self.bbox else None
        products = self._in_season(self._found())
        grids = [self._footprint(product, bands) for product in products]
        if box:
            inside = [overlap(bounds_of(grid, box[1]), box[0]) for grid in grids]
            products = [product for product, kept in zip(products, inside, strict=True) if kept]
            grids = [grid for grid, kept in zip(grids, inside, strict=True) if kept]
            self._require(products, f"inside bbox {self.bbox}")
        resolution = self.resolution or max(footprint.transform.a for footprint in grids)
        grid = covering_grid(grids, box, resolution)
        acquisitions = [
            Acquisition(product, radiometry(product, bands, self.offset), bounds_of(own, grid.crs))
            for product, own in zip(products, grids, strict=True)
        ]
        periods = half_months(products[0].day.year, self.months)
        return CompositeScene(
            acquisitions, grid, periods, bands, self.masked, self.paths, self.cache
        )

    def _found(self) -> list[Product]:
        products = find_products(self.paths)
        self._require(products, "(SAFE folders, their zips, or band files such as B04.tif)")
        if self.tile:
            products = [product for product in products if product.tile == tile_name(self.tile)]
            self._require(products, f"of tile {self.tile}")
        return products

    def _in_season(self, products: list[Product]) -> list[Product]:
        dates = f"; those there date from {products[0].day} to {products[-1].day}"
        periods = half_months(products[0].day.year, self.months)
        first, last = periods[0][0].month, periods[-1][0].month
        products = [
            product
            for product in products
            if first <= product.day.month <= last and self.year in (None, product.day.year)
        ]
        self._require(
            products, f"from months {first} to {last} of {self.year or 'any year'}{dates}"
        )
        if len(years := {product.day.year for product in products}) > 1:
            raise StargeoError(
                f"{self.paths[0]} holds products of {sorted(years)}: choose with dataset.year, "
                "or keep each year in a folder of its own"
            )
        return products

    def _footprint(self, product: Product, bands: list[str]) -> PixelGrid:
        """Return the grid of the coarsest file that is needed."""
        needed = [*bands, "SCL"] if self.masked else bands
        if missing := [band for band in needed if band not in product.bands]:
            fix = "dataset.masked=[] to keep clouds" if missing == ["SCL"] else "dataset.bands"
            raise StargeoError(
                f"{product.name} lacks {', '.join(missing)}: download it again, or set {fix}"
            )
        grids = [grid_of(product.bands[band]) for band in needed]
        return max(grids, key=lambda grid: grid.transform.a)

    def _require(self, products: list[Product], which: str) -> None:
        if not products:
            raise StargeoError(
                f"{self.paths[0]} has no Sentinel-2 L2A products {which}: {self.remedy('path')}"
            )


def scene_like(
    paths: list[Path], trained_on: Mapping[str, Any], offset: float | None = None
) -> Scene:
    """Open new imagery the way that a run with the given `dataset` config read its own."""
    ready = all(map(_is_ready, paths))
    keys = ["bands", "months", "masked", "steps" if ready else "resolution"]
    settings = {key: trained_on[key] for key in keys}
    nodata = trained_on.get("nodata") if ready else None
    scene = Imagery(paths=paths, offset=offset, nodata=nodata, **settings).scene()
    if isinstance(scene, CompositeScene):  # Runs from before max_gap filled any gap.
        scene.check_gaps(scene.steps_with_products(), trained_on.get("max_gap", scene.n_steps))
    return scene


def _is_ready(path: Path) -> bool:
    """Say whether a path is a stack or an array, which needs no compositing."""
    return path.is_file() and path.suffix.lower() != ".zip" and not is_band_file(path)
