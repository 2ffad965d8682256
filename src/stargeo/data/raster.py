"""`dataset=raster`: the user's imagery, with labels as a raster, points or polygons."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stargeo.data.dataset import SceneData
from stargeo.data.gdal_files import files_read
from stargeo.data.labels import Labels, check_size, label_scene, values_at
from stargeo.data.nodata import blank_out
from stargeo.data.raster_files import RasterScene, band_reader, open_raster, rescale
from stargeo.data.samples import Task
from stargeo.data.splits import Role
from stargeo.data.table_files import EXCEL, PARQUET, VECTOR
from stargeo.errors import StargeoError

# Plain tables too, to be refused as such: GDAL would take some of them for a grid.
SHAPE_SUFFIXES = (*VECTOR, *PARQUET, *EXCEL, ".csv", ".tsv")


def load(
    features: str | list[str],
    labels: str,
    task: Task,
    target: str | None,
    steps: int | None,
    nodata: float | None,
    label_nodata: float | None,
    class_names: dict[int, str] | None,
    layer: str | None = None,
    split_columns: Sequence[str] = (),
) -> SceneData:
    """Return the labelled pixels of the imagery."""
    paths, label_path = as_paths(features), Path(labels).expanduser()
    if label_path.resolve() in [path.resolve() for path in paths]:
        raise StargeoError(f"{label_path} is in dataset.features too: a label cannot be a feature")
    scene = RasterScene(paths, steps, nodata)
    check_size(scene.grid, str(paths[0]))
    if label_path.suffix.lower() in SHAPE_SUFFIXES:
        from stargeo.data.vector_labels import label_by_shapes  # geopandas is slow to import

        data = label_by_shapes(scene, label_path, task, target, label_nodata, layer and str(layer))
    else:
        data = _label_by_raster(scene, label_path, task, label_nodata)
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
        given = {str(code): str(name) for code, name in class_names.items()}
        names = [given.get(name, name) for name in data.classes.names]
        if len(set(names)) < len(names):
            raise StargeoError("dataset.class_names gives two codes one name: name them apart")
        data.classes = replace(data.classes, names=names)
    return data


def as_paths(files: str | Path | Sequence[str | Path]) -> list[Path]:
    """Return one path or several as a list."""
    listed = [files] if isinstance(files, str | Path) else files
    if not listed:
        raise StargeoError("the list of input files is empty: name one or more")
    return [Path(str(file)).expanduser() for file in listed]


def _label_by_raster(scene: RasterScene, path: Path, task: Task, blank: float | None) -> SceneData:
    with open_raster(path) as file:
        labels = Labels.read(scene.grid, band_reader(file, scene.grid, 1))
        values = labels.values
        palette = file.colormap(1) if file.colorinterp[0].name == "palette" else None
        undeclared = file.nodata is None and blank is None
        n_bands, scaling = file.count, (file.scales, file.offsets)
    # The Cropland Data Layer marks its background only by a black 0 in its colour table.
    if undeclared and palette and palette[0][:3] == (0, 0, 0) and (values > 1).any():
        blank = 0
    if blank is not None:
        blank_out(values, blank)
    if task == "regression":
        rescale(values[None], [1], *scaling)
    data = label_scene(
        scene, labels.where(~np.isnan(values)), name=str(path), task=task, labels_are_raster=True
    )
    if n_bands > 1:
        data.notes["labels"] = f"the first of the {n_bands} bands of {path.name}"
    if data.classes and palette:
        colours = ["#{:02x}{:02x}{:02x}".format(*palette[code]) for code in data.classes.codes]
        if len(set(colours)) > len(colours) / 2:
            data.classes = replace(data.classes, colours=colours)
    if undeclared and data.classes and 0 in data.classes.codes:
        data.notes["label 0"] = (
            "read as a class; if it means unlabelled, set dataset.label_nodata=0"
        )
    return data


def _split_values(path: Path, data: SceneData) -> np.ndarray:
    """Return each labelled pixel's ID, or its role's name if the raster holds only roles."""
    with open_raster(path) as file:
        values = values_at(data.scene.grid, band_reader(file, data.scene.grid, 1), data.pixels)
    if np.isin(np.nan_to_num(values), list(Role)).all():
        return np.array([role.name for role in Role], object)[np.nan_to_num(values).astype(int)]
    return values
