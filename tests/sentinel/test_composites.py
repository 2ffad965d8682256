"""Products to composites, against values worked out by hand."""

import shutil
import warnings

import numpy as np
import pytest
from pyproj import Transformer
from sentinel.synthetic import (
    NORTH,
    UTM,
    WEST,
    load,
    pixels,
    settings,
    write_cogs,
    write_raster,
    write_safe,
)

from stargeo.core.errors import StargeoError
from stargeo.data.sentinel2 import composite
from stargeo.data.sentinel2.imagery import scene_like

MAY, AUGUST = 0, 6


@pytest.fixture
def products(tmp_path):
    return tmp_path / "sentinel2"


def red(root, **keys):
    return pixels(load(root, **keys).scene)[..., 0]


def test_both_baselines_give_the_same_reflectance(tmp_path, products):
    write_safe(products, "2018-05-03", {"B04": 2000}, baseline="02.12")
    write_safe(products, "2018-08-03", {"B04": 3000}, baseline="05.00")
    series = red(tmp_path)
    assert series.shape == (8, 8, 12)
    np.testing.assert_allclose(series[..., [MAY, AUGUST]], 0.2)
    assert np.isnan(np.delete(series, [MAY, AUGUST], axis=2)).all()


def test_band_id_8_is_b8a(tmp_path, products):
    dn = dict.fromkeys(["B08", "B8A", "B11"], 3000)
    write_safe(products, "2018-05-03", dn, baseline="05.00", offsets={8: -500, 11: -2000})
    scene = load(tmp_path, bands=["B08", "B8A", "B11"]).scene
    np.testing.assert_allclose(pixels(scene)[0, 0, MAY], [0.2, 0.25, 0.1])


def test_nodata_and_saturation_are_masked_before_offset_and_resampling(tmp_path, products):
    fine = np.full((16, 16), 3000)
    fine[0, 0], fine[0, 2], fine[:2, 4:6], fine[:2, 6] = 0, 65535, 0, 4000
    write_safe(products, "2018-05-03", {"B04": fine}, baseline="05.00")
    np.testing.assert_allclose(red(tmp_path)[0, :4, MAY], [0.2, 0.2, np.nan, 0.25])


def test_each_scl_class_is_masked_or_kept(tmp_path, products):
    write_safe(products, "2018-05-03", {"B04": 2000}, scl=np.arange(12), size=12)
    assert np.flatnonzero(~np.isnan(red(tmp_path)[0, :, MAY])).tolist() == [2, 4, 5, 6, 7]
    assert not np.isnan(red(tmp_path, masked=[])[..., MAY]).any()


def test_composite_is_the_median_of_clear_days_across_blocks(tmp_path, products, monkeypatch):
    monkeypatch.setattr(composite, "BLOCK", 8)
    random = np.random.default_rng(0)
    dn = 2 * random.integers(1, 4000, (6, 13, 13))
    scl = random.choice([4, 9], dn.shape)
    for day, values, classes in zip([1, 4, 9, 12, 15, 16], dn, scl, strict=True):
        write_cogs(products, f"2018-05-{day:02d}", {"B11": values}, classes, size=13)
    clear = np.where(scl == 4, dn / 10_000, np.nan)
    with warnings.catch_warnings(action="ignore"):
        expected = np.stack([np.nanmedian(clear[:5], axis=0), clear[5]], axis=2)
    assert np.isnan(expected[..., 0]).any()
    np.testing.assert_allclose(red(tmp_path, bands=["B11"])[..., :2], expected, rtol=1e-6)


def test_duplicates_count_once_and_halves_are_joined(tmp_path, products):
    left = np.arange(8) < 4
    write_cogs(products, "2018-05-03", {"B04": 1000})
    write_cogs(products, "2018-05-03", {"B04": 1000}, version=1)
    write_cogs(products, "2018-05-08", {"B04": 3000 * left}, scl=4 * left)
    write_cogs(products, "2018-05-08", {"B04": 5000 * ~left}, scl=4 * ~left, version=1)
    np.testing.assert_allclose(red(tmp_path)[0, :, MAY], np.where(left, 0.2, 0.3))


@pytest.mark.parametrize(
    ("dn", "properties", "expected"),
    [
        (3000, {"offset": -0.1}, 0.2),
        (2000, {"offset": -0.1, "earthsearch:boa_offset_applied": True}, 0.2),
        (400, {"offset": -0.1, "earthsearch:boa_offset_applied": False}, 0.04),  # a wrong flag
        (950, {"offset": -0.1}, -0.005),  # Dark water may be a little below zero.
        (3000, {"offset": None, "s2:processing_baseline": "05.00"}, 0.2),
        (2000, {"offset": None, "s2:processing_baseline": "02.12"}, 0.2),
    ],
)
def test_offsets_of_catalogue_scenes(tmp_path, products, dn, properties, expected):
    write_cogs(products, "2018-05-03", {"B04": dn}, **properties)
    np.testing.assert_allclose(red(tmp_path)[..., MAY], expected, rtol=1e-6)


def test_loose_bands_need_a_known_offset(tmp_path, products):
    for day, dn in [("20180503", 3000), ("20180803", 4000)]:
        write_raster(products / f"T11SKA_{day}_B04.tif", np.full((8, 8), dn, np.uint16), 20)
    with pytest.raises(StargeoError, match=r"lacks SCL.*masked=\[\]"):
        load(tmp_path)
    with pytest.raises(StargeoError, match=r"dataset\.offset"):
        load(tmp_path, masked=[])
    np.testing.assert_allclose(
        red(tmp_path, masked=[], offset=-1000)[0, 0, [MAY, AUGUST]], [0.2, 0.3]
    )


def test_zipped_products_under_an_awkward_path(tmp_path):
    root = tmp_path / "my données=1"
    safe = write_safe(tmp_path / "plain", "2018-05-03", {"B04": 3000}, baseline="05.00")
    archive = root / "sentinel2" / "download"
    archive.parent.mkdir(parents=True)
    shutil.make_archive(archive, "zip", safe.parent, safe.name)
    np.testing.assert_allclose(red(root)[..., MAY], 0.2)
    zipped = archive.with_suffix(".zip")
    zipped.write_bytes(zipped.read_bytes()[:-200])
    with pytest.raises(StargeoError, match=r"download\.zip is cut short"):
        load(root)


def test_tiles_are_joined_and_a_box_cuts_them(tmp_path, products):
    write_safe(products, "2018-05-03", {"B04": 1000})
    write_safe(products, "2018-05-03", {"B04": 2000}, tile="11SLA", west=WEST + 160)
    np.testing.assert_allclose(red(tmp_path)[0, :, MAY], [0.1] * 8 + [0.2] * 8)
    assert red(tmp_path, tile="T11SKA").shape == (8, 8, 12)
    box = [WEST + 125, NORTH - 60, WEST + 200, NORTH - 20]
    scene = load(tmp_path, bbox=box, crs=UTM).scene
    assert (scene.grid.transform.c, scene.grid.transform.f) == (WEST + 120, NORTH - 20)
    np.testing.assert_allclose(pixels(scene)[..., MAY, 0], [[0.1, 0.1, 0.2, 0.2]] * 2)


def test_a_product_of_the_next_utm_zone_lands_in_place(tmp_path, products):
    write_cogs(products, "2018-05-03", {"B04": 1000}, size=16)
    write_cogs(products, "2018-05-04", {"B04": 1000}, size=16)
    x, y = Transformer.from_crs(UTM, 32610, always_xy=True).transform(WEST, NORTH)
    along = 10 * np.arange(80) - 195
    east, _ = Transformer.from_crs(32610, UTM, always_xy=True).transform(
        *np.meshgrid(x + along, y - along)
    )
    dn = 2000 + 10 * (east - WEST) + 500  # rises by 10 a metre
    place = {"west": x - 200, "north": y + 200, "crs": "EPSG:32610"}
    write_safe(products, "2018-08-03", {"B04": dn}, size=40, tile="10SGF", **place)
    series = red(tmp_path, bbox=[WEST, NORTH - 320, WEST + 320, NORTH], crs="32611")
    expected = np.tile(2500 + 10 * (20 * np.arange(16) + 10), (16, 1)) / 10_000
    np.testing.assert_allclose(series[..., AUGUST], expected, atol=0.003)  # 3 m


def test_new_products_are_read_as_the_run_read_its_own(tmp_path, products):
    write_safe(products, "2022-06-20", {"B04": 3000, "B11": 4000}, baseline="04.00")
    trained_on = settings(tmp_path, bands=["B11", "B04"], months=[6, 7], year=2018, tile="11SKV")
    series = pixels(scene_like([products], trained_on))
    assert series.shape == (8, 8, 4, 2)
    np.testing.assert_allclose(series[0, 0, 1], [0.3, 0.2])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, r"products of \[2018, 2019\].*dataset\.year"),
        ({"year": 2020}, "star-fetch year=2020"),
        ({"year": 2018, "path": "no/such/folder"}, "star-fetch year=2018 tile=11SKA"),
        ({"year": 2018, "tile": "11SKV"}, "tile 11SKV"),
        ({"year": 2018, "bands": ["B04", "B11"]}, "lacks B11"),
        ({"year": 2018, "bands": ["B4"]}, "did you mean 'B04'"),
        ({"year": 2018, "months": [10, 5]}, "first and last"),
        ({"year": 2018, "bbox": [10, 40, 11, 41]}, "inside bbox"),
        ({"year": 2018, "bbox": [36, -120, 37, -119]}, "not in longitude and latitude"),
        ({"year": 2018, "bbox": [-125, 30, -110, 42], "resolution": 1}, "the limit is"),
    ],
)
def test_refusals(tmp_path, products, keys, message):
    write_cogs(products, "2018-05-03", {"B04": 2000})
    write_cogs(products, "2019-05-03", {"B04": 2000})
    with pytest.raises(StargeoError, match=message):
        load(tmp_path, **keys)


def test_a_damaged_band_is_named(tmp_path, products):
    write_cogs(products, "2018-05-03", {"B04": 2000}, size=64)
    [band] = products.rglob("B04.tif")
    band.write_bytes(band.read_bytes()[:9000])
    with pytest.raises(StargeoError, match=r"B04\.tif cannot be read"):
        load(tmp_path)


def test_level_1c_is_refused(tmp_path, products):
    safe = write_safe(products, "2018-05-03", {"B04": 2000})
    (safe / "MTD_MSIL2A.xml").rename(safe / "MTD_MSIL1C.xml")
    with pytest.raises(StargeoError, match="Level-1C"):
        load(tmp_path)
