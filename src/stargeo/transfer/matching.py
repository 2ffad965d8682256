"""Putting region B's features and classes in the order that the model learnt."""

from dataclasses import replace
from itertools import count

import numpy as np
from rasterio.windows import Window

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.names import fold, listed
from stargeo.data.checks.extents import extent_of
from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.raster.file_lists import training_files
from stargeo.data.raster.files import RasterScene
from stargeo.data.scene import Scene, numbered_bands
from stargeo.data.table.new_table import read_for_prediction
from stargeo.inference.fitted import FittedModel, Schema


def matched(data: Dataset, model: FittedModel) -> tuple[Dataset, Schema]:
    """Return B as the model must see it, and the schema of the model once it is in B."""
    known = model.schema
    if data.task != known.task:
        raise StargeoError(f"{data.name} is {data.task}, and the model is for {known.task}")
    data = _with_features(data, model)
    classes = None
    if known.classes and data.classes:
        data, classes = _with_classes(data, data.classes, known.classes)
    schema = replace(
        known,
        name=data.name,
        target_name=data.target_name,
        classes=classes,
        space=data.space,
        layout=data.layout if isinstance(data, TableData) else None,
        extent=extent_of(data.coords, data.space),
        genuine=[*known.genuine, *data.genuine],
    )
    return data, schema


def _with_features(data: Dataset, model: FittedModel) -> Dataset:
    layout, n_steps = model.schema.layout, model.preprocessor.n_steps
    if isinstance(data, TableData) and layout:
        if fold(data.target_name) in map(fold, layout.features):
            raise StargeoError(f"the target of {data.name} is one of the model's features")
        own = data.layout
        dates = sorted({*layout.dates, *(name for name in own.dates if name == own.time)})
        layout = replace(
            own,
            features=layout.features,
            steps=n_steps,
            categories=layout.categories,
            spellings=layout.spellings,
            dates=dates,
        )
        try:
            features = read_for_prediction(data.frame, layout, data.space).features
        except StargeoError as error:
            raise StargeoError(f"{data.name}: {error}") from None
        return replace(data, features=features, layout=layout)

    if isinstance(data, SceneData) and isinstance(scene := data.scene, RasterScene) and not layout:
        bands, files = model.schema.bands, training_files(model.recipe["dataset"])
        if len(scene.paths) > 1 and (data.n_steps, len(data.bands)) == (n_steps, len(bands)):
            data = replace(data, scene=scene.selected(bands, files))
    order = _band_order(data, model.schema, n_steps)
    if isinstance(data, SceneData):
        if model.preprocessor.known_text():
            raise StargeoError("the model uses text columns, which a raster cannot hold")
        same = order == list(range(len(data.bands)))
        return data if same else replace(data, scene=_ChosenBands(data.scene, order))
    assert isinstance(data, TableData)
    columns = np.array(data.layout.features).reshape(n_steps, -1)[:, order].ravel().tolist()
    if text := [name for name in columns if name in data.layout.categories]:
        raise StargeoError(f"{listed(text)} of {data.name} holds text, and the model needs numbers")
    return replace(
        data, features=data.features[columns], layout=replace(data.layout, features=columns)
    )


def _band_order(data: Dataset, schema: Schema, n_steps: int) -> list[int]:
    """Return where each needed band is among B's. Bands without names go by position."""
    needed = schema.bands
    own, wanted = list(map(fold, data.bands)), list(map(fold, needed))
    unnamed = list(map(fold, numbered_bands(len(needed))))
    if data.n_steps == n_steps and set(wanted) <= set(own) and wanted != unnamed:
        return [own.index(name) for name in wanted]
    # A table's features are sorted by name, so their positions say nothing.
    sides = (own, isinstance(data, TableData)), (wanted, schema.layout is not None)
    in_order = all(names == unnamed or not is_table for names, is_table in sides)
    if (
        data.n_steps == n_steps
        and len(own) == len(wanted)
        and unnamed in (own, wanted)
        and in_order
    ):
        return list(range(len(own)))
    raise StargeoError(
        f"{data.name} has {data.n_steps} step(s) of {listed(data.bands, 12)}, and the model "
        f"needs {n_steps} of {listed(needed, 12)}: give both regions the same features, under "
        "the same names"
    )


class _ChosenBands(Scene):
    def __init__(self, scene: Scene, order: list[int]) -> None:
        self.scene, self.order = scene, order
        self.grid, self.n_steps, self.cache_bytes = scene.grid, scene.n_steps, scene.cache_bytes
        self.band_names = [scene.band_names[band] for band in order]

    def read(self, window: Window) -> np.ndarray:
        return self.scene.read(window).take(self.order, axis=2)


def _with_classes(data: Dataset, own: Classes, known: Classes) -> tuple[Dataset, Classes]:
    """Number B's classes as the model does, and return the model's classes under B's codes.

    Classes that the model has no output for come last. They are scored, and always wrong.
    """
    index_of = {fold(name): index for index, name in enumerate(known.names)}
    index_of |= {name: index for index, name in enumerate(known.names)}  # An exact name wins.
    spare = count(len(known.names))
    places = [index_of.get(name, index_of.get(fold(name), -1)) for name in own.names]
    if max(places) < 0:
        raise StargeoError(
            f"{data.name} has the classes {listed(own.names)}, and the model has "
            f"{listed(known.names)}: classes are matched by name, so name them alike"
        )
    new = [name for name, place in zip(own.names, places, strict=True) if place < 0]
    places = [next(spare) if place < 0 else place for place in places]

    code_at = dict(zip(places, own.codes, strict=True))
    unused = count(max(*own.codes, *known.codes) + 1)
    for index, code in enumerate(known.codes):  # Classes that B lacks can still be predicted.
        if index not in code_at:
            code_at[index] = next(unused) if code in own.codes else code
    names, size = [*known.names, *new], len(known.names)
    codes = [code_at[index] for index in range(len(names))]
    colours = None if new else known.colours
    notes = {"classes that the model lacks, which count as errors": listed(new, 20)} if new else {}
    data = replace(
        data,
        target=np.array(places, np.int32)[data.target],
        classes=Classes(names, codes, colours),
        notes=data.notes | notes,
    )
    return data, Classes(names[:size], codes[:size], colours)
