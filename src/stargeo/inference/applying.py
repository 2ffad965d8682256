"""Applying a saved run to a table or a scene that has no target."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rasterio.crs import CRS
from rasterio.windows import Window

from stargeo.core.errors import Fact, StargeoError
from stargeo.core.files import atomic, recover
from stargeo.core.names import listed
from stargeo.core.notes import warn
from stargeo.core.space import Space
from stargeo.data.crs import same_crs, space_of
from stargeo.data.layout import TableLayout
from stargeo.data.passes import each_window
from stargeo.data.raster.file_lists import training_files
from stargeo.data.raster.files import RasterScene, check_latitudes
from stargeo.data.raster.loader import as_paths
from stargeo.data.scene import Scene
from stargeo.data.scene_sample import sample_pixels
from stargeo.data.table.files import EXCEL, TEXT, VECTOR
from stargeo.data.table.new_table import PredictionTable, read_for_prediction
from stargeo.formats.pixel_grid import PixelGrid
from stargeo.formats.spreadsheet import write_csv
from stargeo.inference.fitted import Answer, FittedModel
from stargeo.inference.mapping import MapWriter, places_of, predict_window, window_samples
from stargeo.inference.prediction_table import (
    located_rows,
    predict_rows,
    repair_notes,
    with_predictions,
)
from stargeo.inference.saving import load
from stargeo.inference.screening import Screen, Tally, Verdict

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
    fill_gaps: bool = False,
    extrapolate: bool | str | Sequence[str] = False,
    device: str = "auto",
    trust: str | Sequence[str] | None = None,
    overwrite: bool = False,
    say: Callable[[str], object] | None = None,
) -> pd.DataFrame | Path:
    """Do what `star-predict` does. Return a table's predictions, or the path of a scene's map.

    A frame comes back as a new one, with its index and geometry. What was left out or filled in is
    a `StargeoWarning`, unless `say` is given to print it.
    """
    paths = [] if isinstance(input, pd.DataFrame) else as_paths(input)
    is_scene = any(path.suffix.lower() in RASTER_SUFFIXES or path.is_dir() for path in paths)
    destination = None if output is None else Path(output).expanduser()
    _check_destination(destination, is_scene, paths, overwrite)
    model = run if isinstance(run, FittedModel) else load(run, device, trust or ())
    suffix = paths[0].suffix.lower() if paths and not is_scene else None
    opens = not isinstance(run, FittedModel)
    for key, value, has_effect, use in [
        ("offset", offset, is_scene and _is_sentinel2(model), "Sentinel-2 products"),
        ("coords", coords, not is_scene, "tables"),
        ("layer", layer, suffix in (*EXCEL, *VECTOR), "workbooks and vector files"),
        ("encoding", encoding, suffix in TEXT, "text files"),
        ("device", None if device == "auto" else device, opens, "opening a run's folder"),
        ("trust", trust or None, opens, "opening a run's folder"),
    ]:
        if value is not None and not has_effect:
            raise StargeoError(f"{key} is for {use}: leave it out for this input")
    screen, tell = Screen(model, is_scene, fill_gaps, extrapolate), say or (lambda line: None)
    codes = [] if nodata is None else [nodata]
    result: pd.DataFrame | Path
    if is_scene and destination:
        scene = _open_scene(model, paths, crs, codes, offset)
        result, notes = destination, _map_scene(model, screen, scene, destination, tell)
    elif len(paths) > 1:
        raise StargeoError("input lists several tables: predict them one at a time")
    else:
        layout = model.schema.layout or _layout_of_bands(model)
        layout = replace(layout, nodata=[*layout.nodata, *(f"{code:.15g}" for code in codes)])
        source, space = paths[0] if paths else input, model.schema.space
        table = read_for_prediction(source, layout, space, crs, coords, layer, encoding)
        rows, answer, notes = _predict_table(model, screen, table, tell)
        result = with_predictions(table.frame if paths else input, rows, answer, model.schema)
        if destination:
            with atomic(destination) as scratch:  # In a file, a named index is one more column.
                plain = (
                    result if paths else with_predictions(table.frame, rows, answer, model.schema)
                )
                write_csv(plain, scratch)
    if screen.doubts:
        notes["check the units"] = "; ".join(screen.doubts)
    for subject, note in notes.items():
        tell(f"  {subject}: {note}")
    if not say:
        warn(f"{about}: {note}" for about, note in notes.items() if not isinstance(note, Fact))
    if destination:
        tell(f"The {'map is' if is_scene else 'predictions are'} in {destination}")
    return result


def _predict_table(
    model: FittedModel, screen: Screen, table: PredictionTable, say: Callable[[str], object]
) -> tuple[np.ndarray, Answer, dict[str, str]]:
    """Return the rows that can be predicted, their answer, and notes on the others."""
    located = located_rows(table)
    features = table.features.iloc[located]
    screen.check(features, table.all_coords[located])
    verdicts, tally = screen.sift(features)
    if not len(rows := located[verdicts <= Verdict.FILLED]):
        raise tally.refusal("no row of the input can be predicted", "row")
    say(f"{len(rows):,} of {len(table.frame):,} rows are predicted")
    say(f"  extent: {model.schema.space.extent(table.all_coords[rows])}")
    notes = table.notes | tally.notes("row") | repair_notes(model, table, rows)
    if n_lost := len(table.frame) - len(located):
        missing = "coordinates" if table.all_time is None else "coordinates or a time"
        notes[f"not predicted, without {missing}"] = f"{n_lost:,} row(s)"
    return rows, predict_rows(model, table, rows), notes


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


def _map_scene(
    model: FittedModel, screen: Screen, scene: Scene, path: Path, say: Callable[[str], object]
) -> dict[str, str]:
    """Write the map, and return notes on the pixels that are nodata in it, or were filled in."""

    def work(window: Window) -> Any:
        verdicts, samples, tally = window_samples(model, screen, scene, window)
        return predict_window(model, verdicts <= Verdict.FILLED, samples)[1], tally

    grid, tally = scene.grid, Tally()
    say(f"{grid.width:,} x {grid.height:,} pixels")
    say(f"  extent: {space_of(grid.crs).extent(grid.corners())}")
    some = np.random.default_rng(0).integers(grid.width * grid.height, size=1000)
    places = places_of(some, grid, model)
    screen.check(sample_pixels(scene), places[np.isfinite(places[:, 0])])
    with (
        atomic(path, obsolete=[_layer_path(path, name).name for name in SIDE_LAYERS]) as scratch,
        MapWriter(grid, model, lambda name: _layer_path(scratch, name)) as out,
    ):
        for window, (layers, counted) in each_window(scene, work, "predicting"):
            out.write(window, layers)
            tally.add(counted)
        if not tally.n_predicted and not tally.notes("pixel"):
            raise StargeoError("no pixel of the input holds data: check its nodata value and CRS")
        if not tally.n_predicted:
            raise tally.refusal("no pixel of the input can be predicted", "pixel")
    notes = tally.notes("pixel")
    if n_empty := tally.rows[Verdict.EMPTY]:
        notes["without data, and so nodata in the map"] = f"{n_empty:,}"
    if n_filled := tally.rows[Verdict.FILLED]:
        notes["pixels with gaps filled"] = f"{n_filled:,}"
    return notes


def _open_scene(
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
    if _is_sentinel2(model):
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
