"""`dataset=raster`: the user's imagery, with labels as a raster, points or polygons."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Task
from stargeo.data.dataset import SceneData
from stargeo.data.raster.declared import as_list, label_blanks
from stargeo.data.raster.files import RasterScene
from stargeo.data.raster.fill_border import check_imagery
from stargeo.data.raster.label_rasters import label_by_raster, only_band
from stargeo.data.raster.labels import check_size, values_at
from stargeo.data.raster.reading import open_raster
from stargeo.data.splits.roles import Role
from stargeo.data.table.files import EXCEL, PARQUET, VECTOR
from stargeo.storage.gdal_files import files_read

# Plain tables too, to be refused as such: GDAL would take some of them for a grid.
SHAPE_SUFFIXES = (*VECTOR, *PARQUET, *EXCEL, ".csv", ".tsv")


def load(
    features: str | list[str],
    labels: str,
    task: Task | None,
    target: str | None,
    steps: int | None,
    nodata: float | None,
    label_nodata: float | list[float] | None,
    class_names: dict[int, str] | None,
    layer: str | None = None,
    genuine: Any = None,
    split_columns: Sequence[str] = (),
) -> SceneData:
    """Return the labelled pixels of the imagery."""
    paths, label_path = as_paths(features), Path(labels).expanduser()
    if label_path.resolve() in [path.resolve() for path in paths]:
        raise StargeoError(f"{label_path} is in dataset.features too: a label cannot be a feature")
    scene = RasterScene.for_training(paths, steps, nodata)
    check_size(scene.grid, str(paths[0]))
    blanks, vouched = label_blanks(label_nodata), [str(entry) for entry in as_list(genuine)]
    if class_names and task == "regression":
        raise StargeoError("dataset.class_names is for classes: leave it or dataset.task out")
    task = "classification" if class_names else task
    meant = [*vouched, *map(str, class_names or {})]  # A code that was given a name is a class.
    if label_path.suffix.lower() in SHAPE_SUFFIXES:
        from stargeo.data.raster.vector_labels import label_by_shapes  # geopandas is slow to import

        data = label_by_shapes(scene, label_path, task, target, blanks, layer and str(layer), meant)
    elif target is not None:
        raise StargeoError(
            f"dataset.target names a column of points or polygons, and {label_path} is a raster: "
            "leave it out, or choose a band with dataset.layer"
        )
    else:
        data = label_by_raster(scene, label_path, task, blanks, layer, meant)
    data.genuine = vouched
    data.name = paths[0].name
    data.files = [file for path in (*paths, label_path) for file in files_read(path)]
    for name in split_columns:
        if name not in data.columns and Path(name).is_file():
            data.columns[name] = _split_values(Path(name), data)
            data.files += files_read(Path(name))
    if data.classes and len(data.classes.names) < 2:
        raise StargeoError(
            f"{label_path} has one class on the imagery, '{data.classes.names[0]}': "
            "classification needs two or more, so label the others too"
        )
    if data.classes and class_names:
        data.classes = _renamed(data.classes, class_names)
    check_imagery(data)
    return data


def as_paths(files: str | Path | Sequence[str | Path]) -> list[Path]:
    """Return one path or several as a list."""
    listed = [files] if isinstance(files, str | Path) else files
    if not listed:
        raise StargeoError("the list of input files is empty: name one or more")
    return [Path(str(file)).expanduser() for file in listed]


def _renamed(classes: Classes, class_names: dict[int, str]) -> Classes:
    given = {str(code): str(name) for code, name in class_names.items()}
    names = [
        given.get(str(code) if name.startswith("#") else name, name)  # Colours go by their codes.
        for name, code in zip(classes.names, classes.codes, strict=True)
    ]
    if len(set(names)) < len(names):
        raise StargeoError("dataset.class_names gives two codes one name: name them apart")
    return replace(classes, names=names)


def _split_values(path: Path, data: SceneData) -> np.ndarray:
    """Return each labelled pixel's ID, or its role's name if the raster holds only roles."""
    with open_raster(path) as file:
        values = values_at(data.scene.grid, only_band(file, data.scene.grid), data.pixels)
    if np.isin(np.nan_to_num(values), list(Role)).all():
        return np.array([role.name for role in Role], object)[np.nan_to_num(values).astype(int)]
    return values
