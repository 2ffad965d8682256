"""Putting labels on a scene's pixels, in memory that follows the labels and not the scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import rasterio
from rasterio.windows import Window

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Task
from stargeo.data.crs import space_of
from stargeo.data.dataset import MOST_CLASSES, SceneData
from stargeo.data.scene import Scene
from stargeo.formats.pixel_grid import PixelGrid

MOST_PIXELS = 500_000_000  # in a labelled scene; `star-predict` has no limit
CACHE_BYTES = 64 << 20  # GDAL's default is a share of the machine's memory.


def check_size(grid: PixelGrid, name: str) -> None:
    """Refuse a scene that is too large to label and map in one run."""
    if grid.height * grid.width > MOST_PIXELS:
        raise StargeoError(
            f"{name} has {grid.height * grid.width:,} pixels, and the limit for training is "
            f"{MOST_PIXELS:,}: train on a part of it, then map the whole with star-predict"
        )


@dataclass(frozen=True)
class Labels:
    """Labelled pixels, run-length encoded, so that a background costs next to nothing."""

    starts: np.ndarray  # ascending row * width + column of each run's first pixel
    lengths: np.ndarray
    values: np.ndarray

    @classmethod
    def read(cls, grid: PixelGrid, read: Callable[[Window], np.ndarray]) -> Self:
        """Collect what `read` gives for each strip of the grid. NaN is no label."""
        parts = []
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
            for strip in grid.strips():
                flat = read(strip).ravel()
                known = np.isfinite(flat)
                edges = np.concatenate([[True], flat[1:] != flat[:-1], [True]])
                firsts, lasts = (np.flatnonzero(known & at) for at in (edges[:-1], edges[1:]))
                lengths = (lasts - firsts + 1).astype(np.int32)
                parts.append((firsts + strip.row_off * grid.width, lengths, flat[firsts]))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return int(self.lengths.sum())

    def where(self, kept: np.ndarray | slice) -> Self:
        """Return the chosen runs."""
        return type(self)(self.starts[kept], self.lengths[kept], self.values[kept])

    def without(self, blanks: Sequence[float]) -> Self:
        """Return the runs that hold none of the values, as rounded to the labels' precision."""
        with np.errstate(over="ignore"):
            return self.where(~np.isin(self.values, np.array(blanks, self.values.dtype)))

    def pixels(self) -> np.ndarray:
        """Return every labelled pixel, ascending."""
        before = np.cumsum(self.lengths) - self.lengths
        return np.repeat(self.starts - before, self.lengths) + np.arange(len(self))


def values_at(
    grid: PixelGrid, read: Callable[[Window], np.ndarray], pixels: np.ndarray
) -> np.ndarray:
    """Return what `read` gives at the ascending `pixels`, reading only the strips that hold any."""
    values = np.empty(len(pixels))
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
        for strip in grid.strips():
            start, end = np.multiply(strip.toranges()[0], grid.width)
            inside = slice(*np.searchsorted(pixels, [start, end]))
            if len(places := pixels[inside] - start):
                values[inside] = read(strip).ravel()[places]
    return values


def label_scene(
    scene: Scene,
    labels: Labels,
    *,
    name: str,
    task: Task,
    classes: Classes | None = None,
    **details: Any,
) -> SceneData:
    """Join a scene to its labels, which are the codes of `classes` if those are given.

    `details` are further fields of `SceneData`.
    """
    require_labels(labels, name)
    target: np.ndarray = labels.values.astype(np.float64)
    if task == "classification":
        classes = classes or classes_in(target, name)
        order = np.argsort(classes.codes).astype(np.int16)
        target = order[np.searchsorted(classes.codes, target, sorter=order)]
    pixels, n_pixels = labels.pixels(), scene.grid.height * scene.grid.width
    left_out = {"no label": n_pixels - len(pixels), **details.pop("left_out", {})}
    return SceneData(
        name=name,
        task=task,
        target_name=details.pop("target_name", "class" if classes else "value"),
        target=np.repeat(target, labels.lengths),
        classes=classes,
        coords=scene.grid.centres(pixels),
        space=space_of(scene.grid.crs),
        rows_read=n_pixels,
        left_out={reason: count for reason, count in left_out.items() if count},
        scene=scene,
        pixels=pixels,
        **details,
    )


def require_labels(labels: Labels, name: str) -> None:
    """Refuse labels that miss the imagery."""
    if not len(labels):
        raise StargeoError(
            f"no label of {name} falls on the imagery: check that they overlap, and their CRS"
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
