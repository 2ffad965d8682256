"""Imagery and labels that would be misread are read rightly, or refused with the key for it."""

from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.windows import Window
from rasters import UTM, read_raster, write_raster
from sentinel import synthetic

import stargeo
from stargeo import StargeoError
from stargeo.core.errors import Fact
from stargeo.data.raster import loader as raster
from stargeo.data.raster.files import RasterScene
from stargeo.data.raster.fill_border import refuse_fill_border
from stargeo.data.sentinel2.imagery import scene_like

RANDOM = np.random.default_rng(0)
CROPS = RANDOM.integers(1, 4, (10, 10)).repeat(4, 0).repeat(4, 1).astype(np.uint8)
BANDS = RANDOM.normal(2000 + 200.0 * CROPS, 150, (3, 40, 40)).astype(np.int16)
ROWS, COLS = np.indices(CROPS.shape)
INSIDE = (ROWS >= 8) & (COLS >= 8)
KEYS = dict.fromkeys(["task", "target", "steps", "nodata", "label_nodata", "class_names"])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(features=BANDS, labels=CROPS, **keys):
    files = [
        write_raster(Path(name), given) if isinstance(given, np.ndarray) else given
        for name, given in (("image.tif", features), ("labels.tif", labels))
    ]
    return raster.load(*files, **KEYS | keys)


def codes_of(data):
    return np.array(data.classes.codes)[data.target]


def files(names, values=None, **profile):
    """Write a file for each name. Without `values`, each holds its place in the list."""
    paths = [Path(f"{name}.tif") for name in names.split()]
    for index, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        write_raster(path, BANDS[0] + index if values is None else values[index], **profile)
    return paths


def first_pixel(scene):
    return (scene.read(Window(0, 0, 1, 1)).ravel() - BANDS[0, 0, 0]).tolist()


def points(**columns):
    places = shapely.points(250_010 + 20 * np.arange(12), 4_049_990)
    geopandas.GeoDataFrame(columns, geometry=places, crs=UTM["crs"]).to_file("points.gpkg")
    return "points.gpkg"


@pytest.mark.parametrize("background", [0, 255, -1, 65535, -9999])
@pytest.mark.parametrize("labels", [CROPS, BANDS[0] / 7], ids=["classes", "values"])
def test_a_label_background_is_refused_until_declared(background, labels):
    padded = np.where(INSIDE, labels.astype(np.float32), background)
    with pytest.raises(StargeoError, match=rf"dataset\.label_nodata={background} .*genuine"):
        load(labels=padded)
    data = load(labels=padded, label_nodata=background)
    np.testing.assert_allclose(codes_of(data) if data.classes else data.target, padded[INSIDE])


def test_two_backgrounds_and_an_unusual_one():
    padded = np.where(INSIDE, CROPS, np.where(ROWS < 8, 0, 255))
    with pytest.raises(StargeoError, match=r"label_nodata=\[0,255\]"):
        load(labels=padded.astype(np.uint8))
    assert len(load(labels=padded.astype(np.uint8), label_nodata=[0, 255]).target) == INSIDE.sum()
    with pytest.raises(StargeoError, match="label_nodata=100"):
        load(labels=np.where(ROWS < 6, CROPS, 100))


def test_zero_is_a_class_where_that_is_said_or_plain():
    mask = (CROPS == 1).astype(np.uint8)
    with pytest.raises(StargeoError, match=r"dataset\.genuine=0"):
        load(labels=mask)
    for keys in ({"genuine": 0}, {"class_names": {0: "dry", 1: "wet"}}):
        np.testing.assert_array_equal(codes_of(load(labels=mask, **keys)), mask.ravel())
    marked = write_raster(Path("marked.tif"), np.where(INSIDE, mask, 255), nodata=255)
    np.testing.assert_array_equal(codes_of(load(labels=marked)), mask[INSIDE])
    assert load(labels=points(crop=[0, 1, 2] * 4)).classes.codes == [0, 1, 2]
    with pytest.raises(StargeoError, match="label_nodata=-9999"):
        load(labels=points(crop=[0, 1, -9999] * 4))
    with pytest.raises(StargeoError, match="did you mean 'band_1'"):
        load(genuine="bands1")


@pytest.mark.parametrize(
    ("fill", "where", "n_bands"),
    [
        (0, ~INSIDE, 3),
        (7, ROWS + COLS < 9, 3),
        (0, ROWS == 0, 1),
        (0, np.hypot(ROWS - 20, COLS - 20) < 5, 3),
    ],
    ids=["margin", "corner", "one band", "hole"],
)
def test_a_border_is_refused_even_where_no_label_lies(fill, where, n_bands):
    bands, labels = np.where(where, fill, BANDS[:n_bands]), np.where(where, 0, CROPS)
    with pytest.raises(StargeoError, match=rf"dataset\.nodata={fill}, .*band_1 to .*genuine"):
        load(bands, labels, label_nodata=0)
    scene = load(bands, labels, label_nodata=0, nodata=fill).scene
    np.testing.assert_array_equal(
        np.isnan(scene.read(Window(0, 0, 40, 40))[:, 0, 0]), where.ravel()
    )
    load(bands, labels, label_nodata=0, genuine="band_1")


def test_borders_of_one_date_one_layer_and_a_scaled_file():
    padded = np.where(INSIDE, BANDS, 0)
    with pytest.raises(StargeoError, match="every band of date 2"):
        load(files("june july", [BANDS, padded]))
    with pytest.raises(StargeoError, match="only 0 in 'height'"):
        load(files("rain height", [BANDS[0], padded[1]]), steps=1)
    with pytest.raises(StargeoError, match=r"dataset\.nodata=0"):  # This 0 is about the labels.
        load(padded, CROPS - 1, genuine=0)
    with rasterio.open(write_raster(Path("scaled.tif"), padded), "r+") as file:
        file.scales, file.offsets = [2.75e-5] * 3, [-0.2] * 3
    with pytest.raises(StargeoError, match="set nodata=0, or add band_1 to genuine"):
        refuse_fill_border(RasterScene([Path("scaled.tif")]), key="")
    slope = np.maximum(BANDS[0] - 2400, 0)
    load(files("rain slope soil", [BANDS[1], slope, CROPS - 1]), steps=1)


@pytest.mark.parametrize(
    "names",
    [
        "june august", "ndvi_2020-05-01 ndvi_2020-06-01", "t1 t2 t10", "spring autumn",
        "LC08_L2SP_016035_20200601_20200824_02_T1 LC09_L2SP_016035_20220601_20230402_02_T1",
        "2020-05-01/image 2020-06-01/image", "dec_2019 jan_2020",
        "MOD13Q1.A2020001 MOD13Q1.A2020017",
    ],
)  # fmt: skip
def test_files_named_by_date_are_a_series_in_that_order_only(names):
    paths = files(names)
    assert load(paths).n_steps == len(paths)
    with pytest.raises(StargeoError, match="out of order"):
        load(paths[::-1])


@pytest.mark.parametrize(
    "names",
    [
        "elevation ph", "B2 B3 B4", "ndvi_2020 rain_2021", "lsat7_2000_10 lsat7_2000_20",
        "B4_20200601 B8_20200701", "clay_2020 sand_2020", "marsh decay",
    ],
)  # fmt: skip
def test_other_lists_need_their_steps(names):
    paths = files(names)
    with pytest.raises(StargeoError, match=rf"dataset\.steps=1 .*dataset\.steps={len(paths)} "):
        load(paths)
    assert [load(paths, steps=steps).n_steps for steps in (1, len(paths))] == [1, len(paths)]


def test_dates_of_several_files_and_over_new_year():
    assert load(files("red_may nir_may red_june nir_june"), steps=2).bands == ["red", "nir"]
    assert load(files("november february"), steps=2).n_steps == 2
    for names, message in [
        ("red_2020 red_2021 nir_2020 nir_2021", "out of order"),
        ("red_may nir_may nir_june red_june", "different orders"),
    ]:
        with pytest.raises(StargeoError, match=message):
            load(files(names), steps=2)


@pytest.mark.parametrize("steps", [None, 1, 2])
def test_tiles_are_neither_dates_nor_layers(steps):
    east = files("july", transform=UTM["transform"] @ Affine.translation(38, 0))
    with pytest.raises(StargeoError, match=r"5% of their area.*gdalbuildvrt"):
        load(files("june") + east, steps=steps)
    part = files("july", [BANDS[0, :9, :9]])
    assert load(files("june") + part, steps=steps).n_steps == (steps or 2)


def test_layers_give_one_map_in_any_order_and_from_any_site():
    clay, sand = BANDS[:2] / 100
    trained_on = ",".join(map(str, files("siteA_clay siteA_sand", [clay, sand])))
    write_raster(Path("yield.tif"), clay - 2 * sand)
    words = [f"dataset.features=[{trained_on}]", "dataset.steps=1", "dataset.labels=yield.tif"]
    run = stargeo.run("dataset=raster", *words, "method=ridge", "split=random", folder="run").folder
    for names in ("siteA_sand siteA_clay", "siteB_sand siteB_clay", "Sand_2021 Clay_2021"):
        mapped = stargeo.predict(run, files(names, [sand, clay]), "map.tif", overwrite=True)
        np.testing.assert_allclose(read_raster(mapped), clay - 2 * sand, atol=0.1)
    with pytest.raises(StargeoError, match=r"'silt', 'clay'.*gdalbuildvrt -separate"):
        stargeo.predict(run, files("silt clay", [sand, clay]), "other.tif")
    stacked = stargeo.predict(run, files("stack", [np.stack([clay, sand])]), "stacked.tif")
    np.testing.assert_allclose(read_raster(stacked), clay - 2 * sand, atol=0.1)


@pytest.mark.parametrize(
    ("trained_on", "given", "steps", "order"),
    [
        ("a_clay a_sand dem", "dem b_sand b_clay", 1, [2, 1, 0]),
        ("2020_B4 2020_B8", "2021_B8 2021_B4", 1, [1, 0]),
        ("clay ndvi_2020", "ndvi_2021 clay", 1, [1, 0]),
        ("soil_clay soil_sand dem", "soil_clay soil_silt dem", 1, None),
        ("june august", "august june", 2, [1, 0]),
        ("a_nov a_feb", "b_february b_november", 2, [1, 0]),
        ("june august", "may july", 2, [0, 1]),
        ("june august", "august october", 2, None),
        ("2019 2020", "2021 2020", 2, [1, 0]),
        ("wet dry", "dry wet", 2, [1, 0]),
        ("wet dry", "early late", 2, None),
        ("red_may nir_may red_june nir_june", "nir_june red_june nir_may red_may", 2, [3, 2, 1, 0]),
    ],
)
@pytest.mark.parametrize("numbered", [False, True], ids=["named", "format 1"])
def test_files_are_matched_by_name(trained_on, given, steps, order, numbered):
    known = files(trained_on)
    bands = RasterScene(known, steps).band_names
    bands = [f"band_{number + 1}" for number in range(len(bands))] if numbered else bands
    scene = RasterScene(files(given), steps)
    if order is None:
        with pytest.raises(StargeoError, match="stack them in the run's order"):
            scene.select(bands, trained_on=known)
    else:
        scene.select(bands, trained_on=known)
        assert first_pixel(scene) == order


@pytest.mark.parametrize(
    ("trained_on", "given", "steps"),
    [("a_clay dem_2020", "dem_2021 a_clay", 1), ("wet dry", "dry wet", 2)],
)
def test_prediction_and_transfer_match_the_runs_files(trained_on, given, steps):
    first, second = BANDS[:2] / 100
    truth = first - 2 * second
    write_raster(Path("a.tif"), truth)
    write_raster(Path("b.tif"), truth + 1e-3)

    def words(paths, labels):
        keys = f"features=[{','.join(map(str, paths))}]", f"labels={labels}", f"steps={steps}"
        return ["dataset=raster", *(f"dataset.{key}" for key in keys), "method=base"]

    run = stargeo.run(*words(files(trained_on, [first, second]), "a.tif"), folder="run").folder
    swapped = files(given, [second, first])
    stargeo.predict(run, swapped, "map.tif")
    carry = ["transfer=region", f"transfer.run={run}", "transfer.share=0"]
    stargeo.run(*words(swapped, "b.tif"), *carry, folder="carried")
    for path in ("map.tif", "carried/predictions.tif"):
        assert np.corrcoef(read_raster(path).ravel(), truth.ravel())[0, 1] > 0.95


def test_files_of_several_bands_are_matched_and_the_first_gives_the_grid():
    optical = files("optical", [np.stack([BANDS[0], BANDS[0] + 1])])
    radar = files("radar", [BANDS[0, ::2, ::2] + 2], transform=UTM["transform"] @ Affine.scale(2))
    scene = RasterScene(radar + optical, 1)
    bands = load(optical + radar, steps=1).bands
    labelled = scene.selected(bands, [])
    assert (first_pixel(labelled)[2], labelled.grid.width) == (2, 20)
    scene.select(bands)
    assert (first_pixel(scene), scene.grid.width) == ([0, 1, 2], 40)


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (CROPS, "classification"),
        (CROPS.astype(np.float32) * 10, "classification"),
        (RANDOM.integers(1, 10, (10, 10)).repeat(4, 0).repeat(4, 1), "classification"),
        (BANDS[0] / 7, "regression"),
        (BANDS[0], "regression"),
        (100 + (ROWS + COLS) // 2, None),
        (1 + (ROWS + COLS) // 8, None),
        (RANDOM.poisson(3, (40, 40)) + 1, None),
        (RANDOM.integers(120, 200, (4, 4)).repeat(10, 0).repeat(10, 1), None),
        (np.where((ROWS + COLS) % 2, BANDS[0] % 7 + 1, np.nan), None),
        ((CROPS + np.roll(CROPS, 1, 1)) / 2, None),
    ],
)
def test_the_task_of_a_raster(labels, task):
    if task is None:
        with pytest.raises(StargeoError, match=r"dataset\.task=classification or dataset\.task="):
            load(labels=labels)
        target = load(labels=labels, task="regression").target
        np.testing.assert_array_equal(target, labels[np.isfinite(labels)])
    else:
        assert load(labels=labels).task == task


def test_the_task_of_shapes():
    assert load(labels=points(crop_code=[1, 2, 3] * 4)).task == "classification"
    assert load(labels=points(note=list("abc") * 4)).task == "classification"
    assert load(labels=points(height=np.arange(12) / 7)).task == "regression"
    for column in ({"crop_height": [1, 2, 3] * 4}, {"lead": ["0.5", "1.5", "<0.1"] * 4}):
        with pytest.raises(StargeoError, match=r"dataset\.task=classification"):
            load(labels=points(**column))


@pytest.mark.parametrize("nodata", [None, 0])
def test_each_colour_of_a_picture_is_a_class(nodata):
    colours = np.array([[0, 0, 0], [0, 128, 0], [255, 0, 0], [255, 255, 0]], np.uint8)
    picture = write_raster(
        Path("rgb.tif"), colours[CROPS * INSIDE].transpose(2, 0, 1), nodata=nodata
    )
    if nodata is None:
        with pytest.raises(StargeoError, match="label_nodata=0"):
            load(labels=picture)
    data = load(labels=picture, label_nodata=0 if nodata is None else None)
    assert data.classes.names == ["#008000", "#ff0000", "#ffff00"]
    np.testing.assert_array_equal(codes_of(data), CROPS[INSIDE])


@pytest.mark.parametrize("n_bands", [2, 3])
def test_labels_of_several_years_need_their_band(n_bands):
    years = np.stack([CROPS, CROPS.T, CROPS[::-1]][:n_bands])
    with pytest.raises(StargeoError, match=r"dataset\.layer"):
        load(labels=years)
    np.testing.assert_array_equal(codes_of(load(labels=years, layer=2)), CROPS.T.ravel())


def test_the_sidecars_of_imagery_labels_and_splits_are_inputs():
    image, labels, roles = files("image labels roles", [BANDS, CROPS, CROPS])
    sidecars = [Path(f"{path}.aux.xml") for path in (image, labels, roles)]
    for path in sidecars:
        path.write_text("<PAMDataset/>")
    assert set(sidecars) < set(load(image, labels, split_columns=[str(roles)]).files)


def test_arrays_have_borders_and_backgrounds_too(tmp_path):
    np.save("X.npy", np.where(INSIDE, BANDS, 0).transpose(1, 2, 0))
    np.save("y.npy", CROPS * INSIDE)
    keys = {"path": "X.npy", "labels": "y.npy"}
    for key in ("label_nodata", "nodata"):
        with pytest.raises(StargeoError, match=rf"dataset\.{key}=0"):
            synthetic.load(tmp_path, **keys)
        keys[key] = 0
    data = synthetic.load(tmp_path, **keys)
    np.testing.assert_array_equal(codes_of(data), CROPS[INSIDE])
    for scene in (data.scene, scene_like([Path("X.npy")], synthetic.settings(tmp_path, **keys))):
        np.testing.assert_array_equal(np.isnan(synthetic.pixels(scene)[..., 0, 0]), ~INSIDE)


def test_empty_months_and_labels_of_another_year(tmp_path):
    products = tmp_path / "sentinel2"
    for day, scl in (("05-03", 4), ("06-03", 9), ("06-20", 4)):  # One is all cloud.
        synthetic.write_cogs(products, f"2018-{day}", {"B04": 2000}, scl)
    default = stargeo.compose("dataset=sentinel2_cdl")["dataset"]["max_gap"]
    with pytest.raises(StargeoError, match=r"2018-07-01 to 2018-10-31.*dataset\.max_gap=8"):
        synthetic.load(tmp_path, max_gap=default)
    with pytest.raises(StargeoError, match="2018-07-01 to 2018-10-31"):
        scene_like([products], synthetic.settings(tmp_path, max_gap=default))
    with pytest.raises(StargeoError, match=r"2018-05-16 to 2018-06-15.*dataset\.max_gap=2"):
        synthetic.load(tmp_path, max_gap=default, months=[5, 6])
    notes = synthetic.load(tmp_path, max_gap=2, months=[5, 6]).notes
    assert [note for note in notes.values() if not isinstance(note, Fact)] == ["from 05-16, 06-01"]
    older = str(synthetic.write_cdl(tmp_path / "cdl_2017.tif", lambda east, south: 2))
    with pytest.raises(StargeoError, match=r"dataset\.label_year=2017"):
        synthetic.load(tmp_path, labels=older)
    assert set(codes_of(synthetic.load(tmp_path, labels=older, label_year=2017))) == {2}
