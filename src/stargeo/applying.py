"""Applying a saved run to a table or a scene that has no target."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rasterio.crs import CRS
from rasterio.windows import Window

from stargeo.data.crs import same_crs, space_of
from stargeo.data.layout import TableLayout, listed
from stargeo.data.new_table import PredictionTable, read_for_prediction
from stargeo.data.passes import each_window
from stargeo.data.ranges import checked_span, warn_of_odd_features
from stargeo.data.raster import as_paths
from stargeo.data.raster_files import RasterScene, check_latitudes
from stargeo.data.scene import PixelGrid, Scene
from stargeo.errors import StargeoError
from stargeo.files import atomic, recover
from stargeo.fitted import FittedModel
from stargeo.mapping import MapWriter, predict_window, window_samples
from stargeo.reporting.prediction_table import located_rows, write_prediction_table
from stargeo.saving import load
from stargeo.space import Space

RASTER_SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".img", ".nc", ".asc", ".npy")
SIDE_LAYERS = ("confidence", "partition")


def predict(
    run: str | Path | FittedModel,
    input: str | Path | Sequence[str | Path] | pd.DataFrame,
    output: str | Path | None = None,
    *,
    crs: str | None = None,
    coords: list[str] | None = None,
    nodata: float | None = None,
    offset: float | None = None,
    layer: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    trust: str | Sequence[str] | None = None,
    overwrite: bool = False,
    say: Callable[[str], object] = lambda line: None,
) -> pd.DataFrame | Path:
    """Do what `star-predict` does. Return a table's predictions, or the path of a scene's map."""
    paths = [] if isinstance(input, pd.DataFrame) else as_paths(input)
    is_scene = any(path.suffix.lower() in RASTER_SUFFIXES or path.is_dir() for path in paths)
    destination = None if output is None else Path(output).expanduser()
    _check_destination(destination, is_scene, paths, overwrite)
    model = run if isinstance(run, FittedModel) else load(run, device, trust or ())
    if offset is not None and not (is_scene and _is_sentinel2(model)):
        raise StargeoError("offset is for Sentinel-2 products: leave it out for this input")
    codes = [] if nodata is None else [nodata]
    if is_scene and destination:
        _map_scene(model, _open_scene(model, paths, crs, codes, offset), destination, say)
        say(f"The map is in {destination}")
        return destination
    if len(paths) > 1:
        raise StargeoError("input lists several tables: predict them one at a time")
    layout = model.schema.layout or _layout_of_bands(model)
    layout = replace(layout, nodata=[*layout.nodata, *(f"{code:.15g}" for code in codes)])
    source = paths[0] if paths else input
    table = read_for_prediction(source, layout, model.schema.space, crs, coords, layer, encoding)
    predicted = _predict_table(model, table, destination, say)
    if destination:
        say(f"The predictions are in {destination}")
    return predicted


def _predict_table(
    model: FittedModel, table: PredictionTable, path: Path | None, say: Callable[[str], object]
) -> pd.DataFrame:
    rows, samples = located_rows(model, table)
    say(f"{len(rows):,} of {len(table.frame):,} rows have a place, and are predicted")
    say(f"  extent: {model.schema.space.extent(samples.coords)}")
    for subject, note in table.notes.items():
        say(f"  {subject}: {note}")
    for kind, counts in model.preprocessor.repairs(table.features).items():
        if counts:
            say(f"  {kind.replace('_', ' ')}, filled from training rows: {sum(counts.values()):,}")
    warn_of_odd_features(
        checked_span(samples.features, model.preprocessor), len(rows), model.preprocessor
    )
    answer = model.predict(samples)
    with atomic(path) if path else nullcontext() as scratch:
        return write_prediction_table(table.frame, rows, answer, model.schema, scratch)


def _check_destination(
    path: Path | None, is_scene: bool, inputs: list[Path], overwrite: bool
) -> None:
    suffixes = (".tif", ".tiff") if is_scene else (".csv",)
    if path is None and not is_scene:
        return
    if path is None or path.suffix.lower() not in suffixes:
        raise StargeoError(f"output must name a {suffixes[0]} file for this input, not {path}")
    recover(path)
    beside = [_layer_path(path, layer) for layer in SIDE_LAYERS] if is_scene else []
    for file in filter(Path.exists, [path, *beside]):
        if any(source.exists() and file.samefile(source) for source in inputs):
            raise StargeoError(f"{file} is an input: choose another output")
        if file.is_dir():
            raise StargeoError(f"{file} is a folder: choose another output")
        if not overwrite:
            raise StargeoError(f"{file} exists: choose another output, or add overwrite=true")


def _layer_path(path: Path, layer: str) -> Path:
    return path if layer == "prediction" else path.with_stem(f"{path.stem}_{layer}")


def _map_scene(model: FittedModel, scene: Scene, path: Path, say: Callable[[str], object]) -> None:
    def work(window: Window) -> Any:
        seen, samples = window_samples(model, scene, window)
        span = checked_span(samples.features, model.preprocessor) if len(samples) else None
        return predict_window(model, seen, samples)[1], span, len(samples)

    grid, spans, n_mapped = scene.grid, [], 0
    say(f"{grid.width:,} x {grid.height:,} pixels")
    say(f"  extent: {space_of(grid.crs).extent(grid.corners())}")
    with (
        atomic(path, obsolete=[_layer_path(path, name).name for name in SIDE_LAYERS]) as scratch,
        MapWriter(grid, model, lambda name: _layer_path(scratch, name)) as out,
    ):
        for window, (layers, span, n_pixels) in each_window(scene, work, "predicting"):
            out.write(window, layers)
            spans += [span] if n_pixels else []
            n_mapped += n_pixels
        if not n_mapped:
            raise StargeoError("no pixel of the input holds data: check its nodata value and CRS")
    if n_blank := grid.width * grid.height - n_mapped:
        say(f"  without data, and so nodata in the map: {n_blank:,}")
    warn_of_odd_features(np.concatenate(spans), n_mapped, model.preprocessor)


def _open_scene(
    model: FittedModel,
    paths: list[Path],
    crs: str | None,
    nodata: list[float],
    offset: float | None,
) -> Scene:
    """Open the imagery, with its bands as the model learnt them."""
    schema, n_steps = model.schema, model.preprocessor.n_steps
    if model.preprocessor.categories:
        raise StargeoError(
            f"the run needs the text of {listed(model.preprocessor.categories)}, which a raster "
            "cannot hold: give a table, or train without it"
        )
    source = model.recipe["dataset"]
    scene: Scene
    if _is_sentinel2(model):
        from stargeo.data.sentinel2.imagery import scene_like

        scene = scene_like(paths, source, offset)
        _check_depth(model, scene, paths)
    else:
        _check_depth(model, RasterScene(paths, steps=1), paths)
        scene = RasterScene(paths, n_steps, None if schema.layout else source.get("nodata"))
    if isinstance(scene, RasterScene):
        scene.select(schema.bands, schema.layout.features if schema.layout else None)
        scene.nodata += nodata
    elif nodata:
        raise StargeoError("nodata is for tables and plain rasters: leave it out for this input")
    scene.grid = _placed(scene.grid, space_of(crs).crs, schema.space, paths[0])
    return scene


def _is_sentinel2(model: FittedModel) -> bool:
    return model.recipe["dataset"]["_target_"].startswith("stargeo.data.sentinel2.")


def _placed(grid: PixelGrid, crs: str | None, space: Space, path: Path) -> PixelGrid:
    """Return the grid with the CRS that the user gave, if its places can be had in the run's."""
    if crs and grid.crs and not same_crs(crs, grid.crs):
        raise StargeoError(f"crs differs from the CRS that {path} names: leave it out")
    if crs and not grid.crs:
        grid = replace(grid, crs=CRS.from_wkt(crs))
        check_latitudes(grid, str(path))
    if space.crs and not grid.crs:
        raise StargeoError(f"{path} names no CRS, and the run has one: set crs")
    # A projection may well be the plane that the run knew without a name. Degrees are not.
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


def _layout_of_bands(model: FittedModel) -> TableLayout:
    """Return the columns that a table needs for a run that was trained on imagery."""
    n_steps, bands = model.preprocessor.n_steps, model.schema.bands
    dated = [f"t{step + 1:02}_{band}" for step in range(n_steps) for band in bands]
    nodata = model.recipe["dataset"].get("nodata")
    return TableLayout(
        features=bands if n_steps == 1 else dated,
        steps=n_steps,
        coords=["x", "y"],
        nodata=[] if nodata is None else [f"{nodata:.15g}"],
    )
