"""Applying a saved run to a table or a scene that has no target."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rasterio.crs import CRS
from rasterio.windows import Window

from stargeo.data.crs import space_of
from stargeo.data.layout import TableLayout
from stargeo.data.passes import each_window
from stargeo.data.raster import as_paths
from stargeo.data.raster_files import RasterScene
from stargeo.data.scene import Scene
from stargeo.data.table import read_for_prediction
from stargeo.errors import StargeoError
from stargeo.files import atomic
from stargeo.fitted import FittedModel
from stargeo.mapping import MapWriter, predict_window, window_samples
from stargeo.reporting.prediction_table import located_rows, write_prediction_table
from stargeo.saving import load

RASTER_SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".img", ".nc", ".asc", ".npy")


def predict(
    run: str | Path | FittedModel,
    input: str | Path | Sequence[str | Path] | pd.DataFrame,
    output: str | Path | None = None,
    *,
    crs: str | None = None,
    coords: list[str] | None = None,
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
    if is_scene and destination:
        _map_scene(model, _open_scene(model, paths, crs), destination, say)
        say(f"The map is in {destination}")
        return destination
    if len(paths) > 1:
        raise StargeoError("input lists several tables: predict them one at a time")
    layout = model.schema.layout or _layout_of_bands(model)
    source = paths[0] if paths else input
    table = read_for_prediction(source, layout, model.schema.space, crs, coords, layer, encoding)
    rows, samples = located_rows(model, table)
    say(f"{len(rows):,} of {len(table.frame):,} rows have a place, and are predicted")
    for kind, counts in model.preprocessor.repairs(table.features).items():
        if counts:
            say(f"  {kind.replace('_', ' ')}, filled from training rows: {sum(counts.values()):,}")
    if model.schema.layout is None:
        bands = table.features[layout.features].to_numpy(np.float32)[rows]
        samples = model.samples(bands.reshape(len(rows), layout.steps, -1), samples.coords)
    answer = model.predict(samples)
    if destination is None:
        return write_prediction_table(table.frame, rows, answer, model.schema, None)
    with atomic(destination) as scratch:
        predicted = write_prediction_table(table.frame, rows, answer, model.schema, scratch)
    say(f"The predictions are in {destination}")
    return predicted


def _check_destination(
    path: Path | None, is_scene: bool, inputs: list[Path], overwrite: bool
) -> None:
    suffixes = (".tif", ".tiff") if is_scene else (".csv",)
    if path is None and not is_scene:
        return
    if path is None or path.suffix.lower() not in suffixes:
        raise StargeoError(f"output must name a {suffixes[0]} file for this input, not {path}")
    beside = [_layer_path(path, layer) for layer in ("confidence", "partition")] if is_scene else []
    for file in filter(Path.exists, [path, *beside]):
        if any(source.exists() and file.samefile(source) for source in inputs):
            raise StargeoError(f"{file} is an input: choose another output")
        if not overwrite:
            raise StargeoError(f"{file} exists: choose another output, or add overwrite=true")


def _layer_path(path: Path, layer: str) -> Path:
    return path if layer == "prediction" else path.with_stem(f"{path.stem}_{layer}")


def _map_scene(model: FittedModel, scene: Scene, path: Path, say: Callable[[str], object]) -> None:
    def work(window: Window) -> Any:
        return predict_window(model, *window_samples(model, scene, window))[1]

    say(f"{scene.grid.width:,} x {scene.grid.height:,} pixels")
    with (
        atomic(path) as scratch,
        MapWriter(scene.grid, model, lambda name: _layer_path(scratch, name)) as out,
    ):
        for window, layers in each_window(scene, work, "predicting"):
            out.write(window, layers)
        if not out.files:
            raise StargeoError("no pixel of the input holds data: check its nodata value")


def _open_scene(model: FittedModel, paths: list[Path], crs: str | None) -> Scene:
    """Open the imagery, with its bands as the model learnt them."""
    schema, n_steps = model.schema, model.preprocessor.n_steps
    if model.preprocessor.categories or (schema.layout and schema.layout.time):
        raise StargeoError("the run uses text or time columns, which a raster cannot hold")
    source = model.recipe["dataset"]
    scene: Scene
    if source["_target_"].startswith("stargeo.data.sentinel2."):
        from stargeo.data.sentinel2.imagery import scene_like

        scene = scene_like(paths, source)
        _check_depth(model, scene, paths)
    else:
        _check_depth(model, RasterScene(paths, steps=1), paths)
        scene = RasterScene(paths, n_steps, None if schema.layout else source.get("nodata"))
    if isinstance(scene, RasterScene):
        scene.select(schema.bands, by_name_only=schema.layout is not None)
    if scene.grid.crs is None and crs:
        scene.grid = replace(scene.grid, crs=CRS.from_wkt(space_of(crs).crs))
    if scene.grid.crs is None and schema.space.crs:
        raise StargeoError(f"{paths[0]} names no CRS, and the run has one: set crs")
    return scene


def _check_depth(model: FittedModel, scene: Scene, paths: list[Path]) -> None:
    n_steps, n_bands = model.preprocessor.n_steps, len(model.schema.bands)
    if (found := scene.n_steps * len(scene.band_names)) != n_steps * n_bands:
        raise StargeoError(
            f"the run needs {n_steps} step(s) of {n_bands} band(s), and the input has "
            f"{found} band(s) in {len(paths)} file(s)"
        )


def _layout_of_bands(model: FittedModel) -> TableLayout:
    """Return the columns that a table needs for a run that was trained on imagery."""
    n_steps, bands = model.preprocessor.n_steps, model.schema.bands
    dated = [f"t{step + 1:02}_{band}" for step in range(n_steps) for band in bands]
    return TableLayout(features=bands if n_steps == 1 else dated, steps=n_steps, coords=["x", "y"])
