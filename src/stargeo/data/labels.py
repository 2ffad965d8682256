"""Putting labels on a scene's pixels."""

from pathlib import Path
from typing import Any

import numpy as np

from stargeo.data.crs import space_of
from stargeo.data.dataset import MOST_CLASSES, Classes, SceneData
from stargeo.data.raster_files import on_grid, open_raster, read_values
from stargeo.data.samples import Task
from stargeo.data.scene import PixelGrid, Scene
from stargeo.errors import StargeoError

MOST_PIXELS = 500_000_000  # in a labelled scene; `star-predict` has no limit


def check_size(grid: PixelGrid, name: str) -> None:
    """Refuse a scene whose labels would not fit in memory."""
    if grid.height * grid.width > MOST_PIXELS:
        raise StargeoError(
            f"{name} has {grid.height * grid.width:,} pixels, and the limit for training is "
            f"{MOST_PIXELS:,}: train on a part of it, then map the whole with star-predict"
        )


def read_label_raster(path: Path, grid: PixelGrid) -> np.ndarray:
    """Return the file's first band on `grid`, as floats, with NaN where it has no label."""
    with open_raster(path) as file:
        small = np.dtype(file.dtypes[0]).itemsize <= 2 or file.dtypes[0] == "float32"
        return read_values(on_grid(file, grid), [1], dtype="float32" if small else "float64")[0]


def label_scene(
    scene: Scene,
    labels: np.ndarray,
    *,
    name: str,
    task: Task,
    classes: Classes | None = None,
    **details: Any,
) -> SceneData:
    """Join a scene to (rows, columns) of labels, which are NaN where there is none.

    With `classes`, labels are their codes, and any other value is unlabelled. `details` are
    further fields of `SceneData`.
    """
    flat = labels.ravel()
    pixels = np.flatnonzero(np.isin(flat, classes.codes) if classes else np.isfinite(flat))
    if not len(pixels):
        raise StargeoError(
            f"no label of {name} falls on the imagery: check that they overlap, and their CRS"
        )
    target: np.ndarray = flat[pixels].astype(np.float64)
    if task == "classification":
        classes = classes or classes_in(target, name)
        order = np.argsort(classes.codes).astype(np.int16)
        target = order[np.searchsorted(classes.codes, target, sorter=order)]
    left_out = {"no label": len(flat) - len(pixels), **details.pop("left_out", {})}
    return SceneData(
        name=name,
        task=task,
        target_name=details.pop("target_name", "class" if classes else "value"),
        target=target,
        classes=classes,
        coords=scene.grid.centres(pixels),
        space=space_of(scene.grid.crs),
        rows_read=len(flat),
        left_out={reason: count for reason, count in left_out.items() if count},
        scene=scene,
        pixels=pixels,
        **details,
    )


def classes_in(values: np.ndarray, name: str) -> Classes:
    """Return a class for each code among `values`."""
    codes = np.unique(values[np.isfinite(values)])
    if len(codes) > MOST_CLASSES or (codes % 1).any():
        raise StargeoError(
            f"{name} holds {len(codes):,} different values, which are not class codes (whole "
            f"numbers, {MOST_CLASSES:,} at most): set dataset.task=regression"
        )
    return Classes([str(int(code)) for code in codes], [int(code) for code in codes])
