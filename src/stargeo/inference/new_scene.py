"""Opening new imagery so that its bands, dates and CRS match those of a saved run."""

from dataclasses import replace
from pathlib import Path

from rasterio.crs import CRS

from stargeo.core.errors import StargeoError
from stargeo.core.names import listed
from stargeo.core.space import Space
from stargeo.data.crs import same_crs, space_of
from stargeo.data.raster.file_lists import training_files
from stargeo.data.raster.files import RasterScene
from stargeo.data.raster.reading import check_latitudes
from stargeo.data.scene import Scene
from stargeo.formats.pixel_grid import PixelGrid
from stargeo.inference.fitted import FittedModel


def open_scene(
    model: FittedModel,
    paths: list[Path],
    crs: str | None,
    nodata: list[float],
    offset: float | None,
) -> Scene:
    """Open the imagery, with its bands as the model learnt them."""
    schema, n_steps = model.schema, model.preprocessor.n_steps
    if text := model.preprocessor.known_text():
        raise StargeoError(
            f"the run needs the text of {listed(text)}, which a raster "
            "cannot hold: give a table, or train without it"
        )
    source = model.recipe["dataset"]
    scene: Scene
    if is_sentinel2(model):
        from stargeo.data.sentinel2.imagery import scene_like

        scene = scene_like(paths, source, offset)
        _check_depth(model, scene, paths)
    else:
        _check_depth(model, RasterScene(paths, steps=1), paths)
        scene = RasterScene(paths, n_steps, None if schema.layout else source.get("nodata"))
    if isinstance(scene, RasterScene):
        columns = schema.layout.features if schema.layout else None
        scene.select(schema.bands, columns, training_files(source))
        scene.nodata += nodata
    elif nodata:
        raise StargeoError("nodata is for tables and plain rasters: leave it out for this input")
    scene.grid = _placed(scene.grid, space_of(crs).crs, schema.space, paths[0])
    return scene


def is_sentinel2(model: FittedModel) -> bool:
    """Return whether the model was trained on Sentinel-2 products."""
    return model.recipe["dataset"]["_target_"].startswith("stargeo.data.sentinel2.")


def _placed(grid: PixelGrid, crs: str | None, space: Space, path: Path) -> PixelGrid:
    """Return the grid with the user's `crs`. Refuse one that cannot be related to the run's."""
    if crs and grid.crs and not same_crs(crs, grid.crs):
        raise StargeoError(f"crs differs from the CRS that {path} names: leave it out")
    if crs and not grid.crs:
        grid = replace(grid, crs=CRS.from_wkt(crs))
        check_latitudes(grid, str(path))
    if space.crs and not grid.crs:
        raise StargeoError(f"{path} names no CRS, and the run has one: set crs")
    # A run without a CRS took its coordinates as planar. They may be projected, but not degrees.
    if grid.crs and grid.crs.is_geographic and not space.crs:
        raise StargeoError(
            f"{path} is in degrees, and the run's coordinates have no CRS to match them with: "
            "train again with dataset.crs"
        )
    return grid


def _check_depth(model: FittedModel, scene: Scene, paths: list[Path]) -> None:
    n_steps, n_bands = model.preprocessor.n_steps, len(model.schema.bands)
    if (found := scene.n_steps * len(scene.band_names)) != n_steps * n_bands:
        raise StargeoError(
            f"the run needs {n_steps} step(s) of {n_bands} band(s), and the input has "
            f"{found} band(s) in {len(paths)} file(s): give the same bands and dates"
        )
