"""Labels in a raster: class codes, amounts, or a picture in which each colour is a class."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Task
from stargeo.data.dataset import SceneData
from stargeo.data.raster.declared import is_vouched_for
from stargeo.data.raster.label_doubts import refuse_background, refuse_blank_colours, task_of_raster
from stargeo.data.raster.labels import Labels, label_scene, require_labels
from stargeo.data.raster.reading import band_reader, data_bands, on_grid, open_raster, read_values
from stargeo.data.scene import Scene
from stargeo.formats.pixel_grid import PixelGrid

MOST_COLOURS = 64  # A picture with more was smoothed or compressed, and its edges are no classes.


def label_by_raster(
    scene: Scene,
    path: Path,
    task: Task | None,
    blanks: Sequence[float],
    layer: str | int | None,
    genuine: Sequence[str],
) -> SceneData:
    """Label each pixel with the raster's nearest one. `layer` chooses among several bands."""
    grid, name = scene.grid, str(path)
    with open_raster(path) as file:
        is_picture = layer is None and task != "regression" and _is_picture(file)
        band = 1 if is_picture else _chosen_band(file, layer)
        read = _colour_reader(file, grid) if is_picture else band_reader(file, grid, band)
        labels = Labels.read(grid, read)
        palette = file.colormap(band) if file.colorinterp[band - 1].name == "palette" else None
        scale, offset = file.scales[band - 1], file.offsets[band - 1]
        is_declared = bool(blanks) or file.mask_flag_enums[band - 1][0].name != "all_valid"
    # The Cropland Data Layer marks its background only by a black 0 in its colour table.
    is_black = palette and palette[0][:3] == (0, 0, 0) and not is_vouched_for(0, genuine)
    if is_black and not is_declared and (labels.values > 1).any():
        blanks = [0]
    labels = labels.without(blanks)
    require_labels(labels, name)
    classes = _colour_classes(labels, name) if is_picture else None
    marks_gaps = is_declared and len(labels) < grid.height * grid.width
    if task is None and (palette or is_picture):
        task = "classification"
    if task is None and (scale, offset) != (1, 0):
        task = "regression"
    task = task or task_of_raster(labels, name, genuine, marks_gaps)
    if is_picture:
        refuse_blank_colours(labels, name, genuine, marks_gaps)
        labels = replace(labels, values=np.unique(labels.values, return_inverse=True)[1] + 1)
    else:
        refuse_background(labels, task, name, genuine, marks_gaps)
    if task == "regression":
        labels = replace(labels, values=labels.values * scale + offset)
    data = label_scene(scene, labels, name=name, task=task, classes=classes, labels_are_raster=True)
    if data.classes and palette:
        colours = ["#{:02x}{:02x}{:02x}".format(*palette[code]) for code in data.classes.codes]
        if len(set(colours)) > len(colours) / 2:
            data.classes = replace(data.classes, colours=colours)
    return data


def only_band(file: DatasetReader, grid: PixelGrid) -> Callable[[Window], np.ndarray]:
    """Return the reader of a file that must have one band."""
    if len(bands := data_bands(file)) > 1:
        raise StargeoError(f"{file.name} has {len(bands)} bands: give a file with only one")
    return band_reader(file, grid, bands[0])


def _chosen_band(file: DatasetReader, layer: str | int | None) -> int:
    bands = data_bands(file)
    if layer is None and len(bands) == 1:
        return bands[0]
    for band in bands:
        if layer is not None and str(layer) in (str(band), file.descriptions[band - 1]):
            return band
    raise StargeoError(
        f"{file.name} has {len(bands)} band(s): set dataset.layer to the name of the one with the "
        "labels, or to its number from 1"
    )


def _is_picture(file: DatasetReader) -> bool:
    return len(data_bands(file)) == 3 and set(file.dtypes) == {"uint8"}


def _colour_reader(file: DatasetReader, grid: PixelGrid) -> Callable[[Window], np.ndarray]:
    aligned = on_grid(file, grid)

    def read(window: Window) -> np.ndarray:
        channels = read_values(aligned, [1, 2, 3], window)
        # Where nodata is 0, pure red lacks its green and blue, and is a label all the same.
        is_blank = np.isnan(channels).all(axis=0)
        red, green, blue = np.nan_to_num(channels, copy=False, nan=file.nodata or 0)
        return np.where(is_blank, np.nan, 65536 * red + 256 * green + blue)

    return read


def _colour_classes(labels: Labels, name: str) -> Classes:
    found = np.unique(labels.values).astype(int)
    # Three bands of small numbers are more likely the codes of three years.
    if len(found) > MOST_COLOURS or not (found & 0x808080).any():
        raise StargeoError(
            f"the 3 bands of {name} make {len(found):,} colours, which do not look like classes: "
            "give one band of class codes, or choose a band with dataset.layer"
        )
    colours = [f"#{colour:06x}" for colour in found]
    return Classes(colours, list(range(1, len(found) + 1)), colours)
