"""A write that fails is reported in one line, and costs nothing that was there before."""

import shutil

import numpy as np
import pytest
from faults.contents import contents, hidden
from rasters import UTM, read_raster

import stargeo
from stargeo.cli.faults import one_line_faults
from stargeo.data.sentinel2.cache import BlockCache
from stargeo.formats.geotiff import create_geotiff
from stargeo.formats.pixel_grid import PixelGrid


@pytest.mark.parametrize(("side", "n_values"), [(180, 200), (700, 2), (700, 200)])
def test_a_geotiff_that_is_cut_short_anywhere_is_refused(tmp_path, disk_of, side, n_values):
    values = np.random.default_rng(0).integers(1, n_values + 1, (side, side), np.uint8)
    grid = PixelGrid(side, side, UTM["transform"], None)

    def write(path):
        with create_geotiff(path, grid, np.uint8, 0, ["band"]) as file:
            for window in grid.windows():
                file.write(values[window.toslices()], 1, window=window)
        return path

    size = write(tmp_path / "roomy.tif").stat().st_size
    with disk_of(100), pytest.raises(OSError):  # GDAL is not even started.
        write(tmp_path / "header.tif")
    for room in (size * 2 // 3, size - 300, size - 1):
        with disk_of(room), pytest.raises(stargeo.StargeoError, match="disk is full"):
            write(tmp_path / f"{room}.tif")
    with disk_of(size):
        np.testing.assert_array_equal(read_raster(write(tmp_path / "snug.tif")), values)


@pytest.mark.parametrize("largest", ["predictions.tif", "partitions.gpkg"])
def test_an_earlier_run_survives(scene_run, tmp_path, disk_of, largest):
    words, run, _ = scene_run
    folder = shutil.copytree(run, tmp_path / "run")
    with (
        pytest.raises(SystemExit, match=r"^error: .*free some space, then repeat the command$"),
        disk_of((run / largest).stat().st_size - 1),
        one_line_faults(),
    ):
        stargeo.run(*words, "overwrite=true", folder=folder, stages=tmp_path / "stages")
    assert (contents(folder), hidden(folder)) == (contents(run), [])


def test_an_earlier_map_survives(scene_run, tmp_path, disk_of):
    _, run, image = scene_run
    output = stargeo.predict(run, image, tmp_path / "map.tif")
    before = contents(tmp_path)
    with pytest.raises(OSError), disk_of(output.stat().st_size - 1):
        stargeo.predict(run, image, output, overwrite=True)
    assert (contents(tmp_path), hidden(tmp_path)) == (before, [])


@pytest.mark.parametrize("room", [0, 200, 8100])
def test_no_composite_is_kept_cut_short(tmp_path, disk_of, room):
    cache, block = BlockCache(tmp_path, "settings"), np.arange(1000.0)
    with pytest.raises(stargeo.StargeoError, match="free some space"), disk_of(room):
        cache.get("block", "inputs", lambda: block)
    assert not list(tmp_path.rglob("*.npy"))
    np.testing.assert_array_equal(cache.get("block", "inputs", lambda: block), block)
