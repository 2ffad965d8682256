"""CDL labels on the imagery, and the inputs that need no compositing."""

import numpy as np
import pytest
from sentinel.synthetic import DEFAULTS, load, pixels, write_cdl, write_cogs, write_raster

from stargeo.core.errors import StargeoError
from stargeo.data.crops import CROPS


@pytest.fixture
def root(tmp_path):
    write_cogs(tmp_path / "sentinel2", "2018-05-03", {"B04": 2000}, size=48)
    return tmp_path


def test_albers_checkerboard_is_aligned_to_within_a_pixel(root):
    def board(east, south):
        return (east // 160 + south // 160).astype(int) % 2

    write_cdl(root / "cdl" / "cdl_2018.tif", lambda *place: np.array([1, 212])[board(*place)], 48)
    data = load(root)
    south, east = (20 * np.indices((48, 48)) + 10).reshape(2, -1)
    inner = (np.abs(east % 160 - 80) < 60) & (np.abs(south % 160 - 80) < 60)
    names = np.array(data.classes.names)[data.target]
    assert (names == np.array(["Corn", "Citrus"])[board(east, south)])[inner].all()
    assert data.classes == CROPS


def test_background_other_codes_and_uncovered_pixels_are_left_out(root):
    codes = np.tile(np.repeat(np.array([0, 61, 23, 124], np.uint8), 6), (48, 1))
    write_raster(root / "cdl" / "part.tif", codes, 20)
    data = load(root)
    assert {data.classes.names[index] for index in data.target} == {"Wheat", "Urban"}
    assert set(data.pixels % 48) == set(range(12, 24))
    assert data.left_out == {"no label": 48 * 30, "CDL code in no class": 48 * 6}


def test_a_folder_gives_the_imagerys_year_and_joins_its_files(root):
    write_cdl(root / "cdl" / "2017_30m_cdls.tif", lambda east, south: 2, 48)
    with pytest.raises(StargeoError, match=r"no labels for 2018.*star-fetch"):
        load(root)
    write_cdl(root / "cdl" / "cdl_2018_a.tif", lambda east, south: 1 * (east < 500), 48)
    write_cdl(root / "cdl" / "cdl_2018_b.tif", lambda east, south: 1 * (east >= 500), 48)
    assert load(root).target.tolist() == [0] * 48**2


def test_labels_elsewhere_are_refused_before_composites_are_built(root):
    write_raster(
        root / "cdl" / "kansas.tif", np.ones((9, 9), np.uint8), 30, -106e3, 1.8e6, "EPSG:5070"
    )
    with pytest.raises(StargeoError, match="overlap"):
        load(root)
    assert not (root / "composites").exists()


def test_classes_can_be_changed(root):
    write_cdl(root / "cdl" / "cdl.tif", lambda east, south: 3, 48)
    data = load(root, classes=DEFAULTS["classes"] | {"Corn": None, "Rice": [3]})
    assert "Corn" not in data.classes.names
    assert {data.classes.names[index] for index in data.target} == {"Rice"}
    with pytest.raises(StargeoError, match="both Corn and Maize"):
        load(root, classes=DEFAULTS["classes"] | {"Maize": [1]})


@pytest.mark.parametrize("shape", [(6, 5, 10), (6, 5, 3, 10)])
def test_arrays_keep_their_own_classes(tmp_path, shape):
    features = np.random.default_rng(0).random(shape, np.float32)
    labels = np.arange(30).reshape(6, 5) % 4 - 1
    np.save(tmp_path / "X.npy", features)
    np.save(tmp_path / "y.npy", labels)
    keys = {"path": str(tmp_path / "X.npy"), "labels": str(tmp_path / "y.npy")}
    data = load(tmp_path, **keys)
    np.testing.assert_array_equal(pixels(data.scene), features.reshape(6, 5, -1, 10))
    assert data.classes.codes == [0, 1, 2]
    np.testing.assert_array_equal(data.target, labels[labels >= 0])
    np.save(tmp_path / "y.npy", labels.T)
    with pytest.raises(StargeoError, match=r"shape \(5, 6\)"):
        load(tmp_path, **keys)


def test_a_ready_stack_is_used_as_it_is(tmp_path):
    stack = np.random.default_rng(0).random((6, 8, 8), np.float32)
    path = write_raster(tmp_path / "stack.tif", stack, 20)
    series = pixels(load(tmp_path, path=str(path), steps=3).scene)
    np.testing.assert_array_equal(series, stack.transpose(1, 2, 0).reshape(8, 8, 3, 2))
