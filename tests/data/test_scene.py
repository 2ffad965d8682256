import numpy as np
import pytest
from rasters import write_raster

from stargeo.data.raster.files import RasterScene
from stargeo.formats import pixel_grid


@pytest.mark.parametrize("halo", [0, 2, 15])
@pytest.mark.parametrize("tile", [1, 4, 256])
def test_a_halo_is_the_same_whatever_the_window_size(tile, halo, tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(6, 7, 10)).astype(np.float32)
    scene = RasterScene([write_raster(tmp_path / "scene.tif", values)], steps=2)
    padded = np.full((7 + 2 * halo, 10 + 2 * halo, 2, 3), np.nan)
    padded[halo : halo + 7, halo : halo + 10] = values.transpose(1, 2, 0).reshape(7, 10, 2, 3)
    monkeypatch.setattr(pixel_grid, "TILE", tile)
    for window in scene.grid.windows():
        (top, bottom), (left, right) = window.toranges()
        wanted = padded[top : bottom + 2 * halo, left : right + 2 * halo]
        np.testing.assert_array_equal(scene.read_with_halo(window, halo), wanted)
