"""Labels are read a strip at a time, so memory follows the labelled pixels."""

import tracemalloc

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.features import rasterize
from rasterio.windows import Window
from rasters import UTM, two_crops, write_raster

import stargeo
from stargeo.experiment.trial import load_dataset
from stargeo.formats import pixel_grid as scene

SIDE = 3000


def load(features, labels, *words):
    files = [f"dataset.features={features}", f"dataset.labels={labels}"]
    return load_dataset(stargeo.compose("dataset=raster", "method=ridge", *files, *words))


def save_shapes(path, geometry, crops):
    geopandas.GeoDataFrame({"crop": crops}, geometry=list(geometry), crs=UTM["crs"]).to_file(path)
    return path


def sparse(path, values, **profile):
    """Write a large raster that holds `values` at row and column 1,000, and else 0."""
    shape = {"height": SIDE, "width": SIDE, "count": 1, "dtype": values.dtype}
    with rasterio.open(path, "w", tiled=True, sparse_ok=True, **shape, **UTM, **profile) as file:
        file.write(values, 1, window=Window(1000, 1000, *values.shape[::-1]))
    return path


@pytest.mark.parametrize("kind", ["points", "polygons", "raster", "background"])
def test_few_labels_on_a_large_scene_take_little_memory(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(scene, "STRIP_PIXELS", 50_000)
    bands, crops = two_crops(4, 4)
    image = sparse(tmp_path / "image.tif", bands[0], nodata=0)
    roles = sparse(tmp_path / "roles.tif", np.full((4, 4), 3, np.uint8))
    rows, cols = np.indices((4, 4)).reshape(2, -1) + 1000
    points = shapely.points(*(UTM["transform"] @ (cols + 0.5, rows + 0.5)))
    words = ["split=column", f"split.column={roles}"]
    if kind in ("points", "polygons"):
        geometry = points if kind == "points" else shapely.buffer(points, 5)
        labels = save_shapes(tmp_path / "labels.gpkg", geometry, crops.ravel())
    else:
        labels = sparse(tmp_path / "labels.tif", crops, nodata=0 if kind == "raster" else None)
        words += ["dataset.label_nodata=0"] * (kind == "background")
    stargeo.compose("dataset=raster", "dataset.features=a", "dataset.labels=b")  # Imports first.
    tracemalloc.start()
    data = load(image, labels, *words)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < SIDE**2  # less than one byte a pixel
    assert data.pixels.tolist() == (rows * SIDE + cols).tolist()
    assert np.array(data.classes.codes)[data.target].tolist() == crops.ravel().tolist()
    assert set(data.column(str(roles))) == {"TEST"}
    assert data.labels_are_raster == (labels.suffix == ".tif")


@pytest.mark.parametrize("dissolved", [False, True])
def test_shapes_across_strips_keep_their_pixels_and_are_groups(dissolved, tmp_path, monkeypatch):
    monkeypatch.setattr(scene, "STRIP_PIXELS", 3 * 300)
    image = write_raster(tmp_path / "image.tif", two_crops()[0])
    centres = UTM["transform"] @ (np.arange(6) * 40 + 20.3, np.arange(6) * 7 + 2.1)
    discs = shapely.buffer(shapely.points(*centres), 130)
    shapes = [shapely.union_all(discs[first::2]) for first in (0, 1)] if dissolved else discs
    crops = ["oats", "rice"] * (len(shapes) // 2)
    data = load(image, save_shapes(tmp_path / "fields.gpkg", shapes, crops))
    whole = rasterize(zip(discs, range(6), strict=True), (40, 300), -1, transform=UTM["transform"])
    disc = whole[whole >= 0]
    assert data.pixels.tolist() == np.flatnonzero(whole >= 0).tolist()
    assert data.target.tolist() == (disc % 2).tolist()
    assert set(data.groups) == set(range(6))
    assert len(set(zip(data.groups, disc, strict=True))) == 6
