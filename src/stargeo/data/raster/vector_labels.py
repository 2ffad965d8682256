"""Points and polygons: as labels on a scene, and as the cells of a partition."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.errors import NotGeoreferencedWarning
from rasterio.features import rasterize
from rasterio.windows import Window

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError, suggest
from stargeo.core.samples import Task
from stargeo.core.space import Space
from stargeo.data.dataset import MOST_CLASSES, SceneData
from stargeo.data.nodata import HUGE
from stargeo.data.raster.label_doubts import refuse_gap_classes, task_of_column
from stargeo.data.raster.labels import Labels, label_scene
from stargeo.data.scene import Scene
from stargeo.data.table.cells import NO_VALUE, CellReader, is_whole
from stargeo.data.table.files import read_table
from stargeo.data.table.target import number_classes, numbers_if_all
from stargeo.formats.pixel_grid import PixelGrid


def read_shapes(path: Path, crs: str | None, layer: str | None = None) -> geopandas.GeoDataFrame:
    """Return a vector file's rows, in the data's CRS. Some may have no shape."""
    shapes = read_table(path, [], layer)
    if not isinstance(shapes, geopandas.GeoDataFrame) or not _has_shape(shapes).any():
        raise StargeoError(f"{path} holds no shapes: save points or polygons as a GeoPackage")
    if shapes.crs and shapes.crs.is_geographic and np.abs(shapes.total_bounds[1::2]).max() > 90.5:
        raise StargeoError(
            f"the CRS of {path} is in degrees, but its latitudes go beyond 90: save it as a "
            "GeoPackage, with the CRS that its coordinates are in"
        )
    if crs and not shapes.crs:
        raise StargeoError(f"{path} names no CRS, so it cannot be aligned: save it with one")
    return shapes.to_crs(crs) if crs else shapes


def read_polygons(path: Path, space: Space, coords: np.ndarray) -> list[bytes]:
    """Return polygons as WKB in the data's CRS, having checked that they hold the data."""
    shapes = read_shapes(path, space.crs).geometry
    shapes = shapes[_has_shape(shapes)]
    if len(shapes) < 2 or not shapes.geom_type.str.endswith("Polygon").all():
        raise StargeoError(
            f"method.polygons: {path} must hold two polygons or more, and nothing else"
        )
    sample = geopandas.points_from_xy(*coords[:: len(coords) // 1000 + 1].T)
    if len(np.unique(shapes.sindex.query(sample, "intersects")[0])) < len(sample) / 2:
        raise StargeoError(f"most rows lie outside the polygons of {path}: check the CRS of both")
    return list(shapes.make_valid().to_wkb())


def label_by_shapes(
    scene: Scene,
    path: Path,
    task: Task | None,
    target: str | None,
    blanks: Sequence[float],
    layer: str | None,
    genuine: Sequence[str],
) -> SceneData:
    """Label each pixel that holds a point, or whose centre lies in a polygon."""
    shapes = read_shapes(path, scene.grid.crs.to_wkt() if scene.grid.crs else None, layer)
    attributes = pd.DataFrame(shapes.drop(columns=shapes.geometry.name))
    column = _target_column(attributes, target, path)
    drawn = _has_shape(shapes)
    values, classes = _label_values(attributes[column], drawn, task, blanks, path)
    task = task or ("classification" if classes else task_of_column(values, column, str(path)))
    if task == "classification" and not classes:
        refuse_gap_classes(values, f"'{column}' of {path}", genuine)
    known = np.flatnonzero(np.isfinite(values) & drawn)
    geometry, rows = shapes.geometry.to_numpy()[known], known
    if task == "classification" and len(np.unique(values[known])) == len(known):
        # The layer was dissolved by class, so its parts are what the user drew.
        geometry, whole = shapely.get_parts(geometry, return_index=True)
        rows = known[whole]
    burnt, used, n_disputed = _burn(geometry, values[rows], scene.grid)
    parts = burnt.values.astype(np.int64)
    labels = replace(burnt, values=values[rows[parts]])
    left_out = {
        "rows without a shape": int((~drawn).sum()),
        "shapes with an empty label": int(drawn.sum()) - len(known),
        "shapes that label no pixel": len(known) - len(np.unique(rows[used])),
        "pixels under shapes that disagree": n_disputed,
    }
    data = label_scene(
        scene, labels, name=str(path), task=task, classes=classes, target_name=column,
        left_out=left_out,
    )  # fmt: skip
    shape_of_row = np.repeat(rows[parts], burnt.lengths)
    data.groups = np.repeat(np.unique(parts, return_inverse=True)[1], burnt.lengths)
    data.columns = {str(name): attributes[name].to_numpy()[shape_of_row] for name in attributes}
    data.columns.setdefault("shape", shape_of_row)
    return data


def _has_shape(shapes: geopandas.GeoDataFrame | geopandas.GeoSeries) -> np.ndarray:
    return ~(shapes.geometry.isna() | shapes.geometry.is_empty).to_numpy()


def _burn(
    geometry: np.ndarray, values: np.ndarray, grid: PixelGrid
) -> tuple[Labels, np.ndarray, int]:
    """Return each pixel's shape, which shapes reach a pixel, and how many pixels are disputed."""
    # Counted in pixels, strips lie whole numbers apart, so no rounding moves a shape between them.
    in_pixels = shapely.transform(geometry, lambda xy: np.column_stack(~grid.transform @ xy.T))
    _, top, _, bottom = shapely.bounds(in_pixels).T
    rising = np.argsort(values, kind="stable")
    used, disputes = np.zeros(len(geometry), bool), []

    def read(strip: Window) -> np.ndarray:
        start, end = strip.toranges()[0]
        near = rising[((bottom >= start) & (top <= end))[rising]]
        # Burnt in rising and then falling order of label, overlaps that disagree differ.
        last, first = (_last_shape(in_pixels, order, strip) for order in (near, near[::-1]))
        covered = np.flatnonzero(~np.isnan(last))
        highest, lowest = last[covered].astype(int), first[covered].astype(int)
        used[highest] = used[lowest] = True
        disputed = covered[values[highest] != values[lowest]]
        disputes.append(len(disputed))
        last[disputed] = np.nan
        return last

    return Labels.read(grid, read), used, sum(disputes)


def _last_shape(in_pixels: np.ndarray, order: np.ndarray, strip: Window) -> np.ndarray:
    """Return the last shape in `order` that covers each of the strip's pixels, or NaN."""
    canvas = np.full((strip.height, strip.width), np.nan)
    if len(order):
        shift = Affine.translation(0, strip.row_off)
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            rasterize(zip(in_pixels[order], order, strict=True), out=canvas, transform=shift)
    return canvas.ravel()


def _target_column(attributes: pd.DataFrame, target: str | None, path: Path) -> str:
    names = [str(name) for name in attributes]
    if not names:
        raise StargeoError(f"the shapes of {path} have no columns: add one that holds their labels")
    if target is None and len(names) != 1:
        raise StargeoError(f"set dataset.target to the label column of {path}: {', '.join(names)}")
    for name in names:
        if target is None or name.casefold() == target.casefold():
            return name
    raise StargeoError(f"{path} has no column {target}: {suggest(str(target), names)}")


def _label_values(
    labels: pd.Series, drawn: np.ndarray, task: Task | None, blanks: Sequence[float], path: Path
) -> tuple[np.ndarray, Classes | None]:
    """Return the labels as numbers, and the classes if those numbers are codes given here."""
    text = CellReader(labels.to_frame("label")).categories("label", empty=NO_VALUE).where(drawn)
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    is_gap = np.isin(numbers, blanks) | (np.abs(numbers) >= HUGE)
    words = text[text.notna().to_numpy() & np.isnan(numbers)]
    values = np.where(is_gap, np.nan, numbers)
    if words.empty and (task != "classification" or is_whole(values)):
        return values, None
    # Amounts with a stray '<0.1' or 'n.d.' among them are no classes.
    if task == "regression" or (task is None and len(words) < np.isfinite(numbers).sum()):
        raise StargeoError(
            f"{labels.name} in {path} holds '{words.iloc[0]}', which is no number: correct it, "
            "or set dataset.task=classification"
        )
    found, classes = number_classes(numbers_if_all(text.mask(is_gap)))
    if len(classes.names) > MOST_CLASSES:
        raise StargeoError(f"{labels.name} in {path} has over {MOST_CLASSES:,} classes: group them")
    return np.append(classes.codes, np.nan)[found], classes
