"""Applying a saved run to a table or a scene that has no target."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stargeo.core.errors import Fact, StargeoError
from stargeo.core.files import atomic
from stargeo.core.notes import warn
from stargeo.data.crs import space_of
from stargeo.data.layout import TableLayout
from stargeo.data.raster.loader import as_paths
from stargeo.data.scene import Scene
from stargeo.data.scene_sample import sample_pixels
from stargeo.data.table.files import EXCEL, TEXT, VECTOR
from stargeo.data.table.new_table import PredictionTable, read_for_prediction
from stargeo.formats.spreadsheet import write_csv
from stargeo.inference.answer import Answer
from stargeo.inference.destination import Destination
from stargeo.inference.fitted import FittedModel
from stargeo.inference.new_scene import is_sentinel2, open_scene
from stargeo.inference.prediction_table import (
    located_rows,
    predict_rows,
    repair_notes,
    with_predictions,
)
from stargeo.inference.request import Request
from stargeo.inference.saving import load
from stargeo.inference.scene_pass import places_of, predict_scene
from stargeo.inference.screening import Screen
from stargeo.inference.verdicts import Verdict

RASTER_SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".img", ".nc", ".asc", ".npy")


def predict(
    run: str | Path | FittedModel,
    input: str | Path | Sequence[str | Path] | pd.DataFrame,
    output: str | Path | None = None,
    *,
    quantiles: float | Sequence[float] | None = None,
    exceed: float | None = None,
    probability_bands: bool = True,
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
    request = Request.checked(quantiles, exceed, probability_bands)
    paths = [] if isinstance(input, pd.DataFrame) else as_paths(input)
    is_scene = any(path.suffix.lower() in RASTER_SUFFIXES or path.is_dir() for path in paths)
    destination = Destination.checked(output, is_scene, paths, overwrite)
    model = run if isinstance(run, FittedModel) else load(run, device, trust or ())
    model = model.asking(request)
    suffix = paths[0].suffix.lower() if paths and not is_scene else None
    opens, maps_classes = not isinstance(run, FittedModel), is_scene and bool(model.schema.classes)
    for key, value, has_effect, use in [
        ("offset", offset, is_scene and is_sentinel2(model), "Sentinel-2 products"),
        (
            "probability_bands",
            None if probability_bands else False,
            maps_classes,
            "maps of classes",
        ),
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
        scene = open_scene(model, paths, crs, codes, offset)
        result, notes = destination.path, _map_scene(model, screen, scene, destination, tell)
    elif len(paths) > 1:
        raise StargeoError("input lists several tables: predict them one at a time")
    else:
        layout = model.schema.layout or _layout_of_bands(model)
        layout = replace(layout, nodata=[*layout.nodata, *(f"{code:.15g}" for code in codes)])
        source, space = paths[0] if paths else input, model.schema.space
        table = read_for_prediction(source, layout, space, crs, coords, layer, encoding)
        rows, answer, notes = _predict_table(model, screen, table, tell)
        result = with_predictions(table.frame if paths else input, rows, answer)
        if destination:
            # A file has no index, so it is made from `table.frame`, where a named one is a column.
            plain = result if paths else with_predictions(table.frame, rows, answer)
            with atomic(destination.path) as scratch:
                write_csv(plain, scratch)
    if screen.doubts:
        notes["check the units"] = "; ".join(screen.doubts)
    for subject, note in notes.items():
        tell(f"  {subject}: {note}")
    if not say:
        warn(f"{about}: {note}" for about, note in notes.items() if not isinstance(note, Fact))
    if destination:
        tell(f"The {'map is' if is_scene else 'predictions are'} in {destination.path}")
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


def _map_scene(
    model: FittedModel,
    screen: Screen,
    scene: Scene,
    destination: Destination,
    say: Callable[[str], object],
) -> dict[str, str]:
    """Write the map, and return notes on the pixels that are nodata in it, or were filled in."""
    grid = scene.grid
    say(f"{grid.width:,} x {grid.height:,} pixels")
    say(f"  extent: {space_of(grid.crs).extent(grid.corners())}")
    some = np.random.default_rng(0).integers(grid.width * grid.height, size=1000)
    places = places_of(some, grid, model)
    screen.check(sample_pixels(scene), places[np.isfinite(places[:, 0])])
    with destination.map_writer(grid, model) as writer:
        tally, _ = predict_scene(model, screen, scene, writer.write)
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
