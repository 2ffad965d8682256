"""Prediction matches training: gaps, other units, frames and wide categories, on simulated data."""

import json
import tracemalloc

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from rasters import UTM, read_raster, write_raster
from shapely import box

import stargeo
from stargeo import StargeoError
from stargeo.core.errors import StargeoWarning
from stargeo.data import preprocessing
from stargeo.data.preprocessing import Preprocessor
from stargeo.data.splits.roles import Role
from stargeo.data.table import from_frame
from stargeo.experiment.evaluation import evaluate
from stargeo.experiment.trial import Log, load_and_fit, load_dataset, split_and_prepare
from stargeo.inference.saving import save_model
from stargeo.reporting.prediction_files import PredictionFiles
from stargeo.reporting.record import run_record
from stargeo.transfer.steps import transfer

pytestmark = pytest.mark.filterwarnings("ignore::stargeo.core.errors.StargeoWarning")
SOILS = {"clay": 0.0, "loam": 2.0, "sand": 4.0}


def survey(n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": random.uniform(500_000, 510_000, n_rows),
            "y": random.uniform(4_100_000, 4_108_000, n_rows),
            "warmth": random.normal(15, 4, n_rows),
            "red": random.uniform(200, 3000, n_rows),
            "year": random.integers(2019, 2021, n_rows),
            "soil": random.choice(list(SOILS), n_rows),
        }
    )
    return frame.assign(value=truth(frame) + random.normal(0, 0.01, n_rows))


def truth(frame):
    return frame.warmth + frame.red / 1000 + frame.year - 2019 + frame.soil.map(SOILS)


def fit(frame, **settings):
    data = from_frame(frame, target="value", task="regression", **settings)
    return load_and_fit(stargeo.compose("method=ridge", "split=random"), Log(), data)


@pytest.fixture(scope="module")
def model():
    return fit(survey()).model


def fit_scene(folder, bands, target, *words, **keys):
    image = write_raster(folder / "image.tif", bands.astype(np.float32))
    labels = write_raster(folder / "labels.tif", target.astype(np.float32))
    config = stargeo.compose(
        "method=ridge", "split=random", "dataset=raster", "dataset.task=regression",
        f"dataset.features={image}", f"dataset.labels={labels}", *words,
    )  # fmt: skip
    return load_and_fit(config | keys, Log())


def written(trial, folder):
    with PredictionFiles(trial, folder) as files:
        return evaluate(trial, files)


def imagery(n_bands=4):
    """Return bands whose range is wider than an offset of 1000, and their target."""
    bands = np.random.default_rng(0).gamma(4, 150, (n_bands, 30, 40))
    return bands, (bands[0] + bands[-1]) / 1000


def mapped(model, bands, folder, **keys):
    image = write_raster(folder / "new.tif", bands.astype(np.float32))
    return read_raster(stargeo.predict(model, image, folder / "map.tif", overwrite=True, **keys))


def test_a_band_that_covers_part_of_the_scene(tmp_path):
    bands, target = imagery()
    bands[3, :, 20:] = np.nan
    labels = np.where(np.arange(40) < 22, target, np.nan)  # A few labelled pixels lack it too.
    trial = fit_scene(tmp_path, bands, labels)
    record = run_record(written(trial, tmp_path), stargeo.compose(), [])
    wanted = np.where(np.arange(40) < 20, target, np.nan)
    np.testing.assert_allclose(read_raster(tmp_path / "predictions.tif"), wanted, atol=1e-3)
    assert record["not_predicted"] == {"lacking what training had": 600}
    assert record["rows_left_out"]["lacking what training had"] == 60
    with pytest.warns(StargeoWarning, match=r"600 pixel.*'band_4'; fill_gaps=true"):
        np.testing.assert_allclose(mapped(trial.model, bands, tmp_path), wanted, atol=1e-3)
    filled = mapped(trial.model, bands, tmp_path, fill_gaps=True)
    np.testing.assert_allclose(filled[:, 20:], (bands[0, :, 20:] + 600) / 1000, atol=0.05)
    written(fit_scene(tmp_path, bands, labels, fill_gaps=True), tmp_path)
    assert np.isfinite(read_raster(tmp_path / "predictions.tif")).all()


def test_polygons_that_lack_a_band_do_not_cost_a_class_its_training(tmp_path):
    bands, _ = imagery()
    bands[3, 24:] = np.nan
    cells = [(row, col) for row in range(0, 30, 6) for col in range(0, 40, 8)]
    names = ["corn", "rice"] * 9 + ["corn", "reed"] + ["reed"] * 4 + ["sand"]
    corners = [(UTM["transform"] @ (c, r + 4), UTM["transform"] @ (c + 4, r)) for r, c in cells]
    shapes = [box(*low, *high) for low, high in corners]
    gpd.GeoDataFrame({"crop": names}, geometry=shapes, crs=UTM["crs"]).to_file(tmp_path / "y.gpkg")
    image = write_raster(tmp_path / "image.tif", bands.astype(np.float32))
    words = f"dataset=raster dataset.features={image} dataset.labels={tmp_path}/y.gpkg"
    for seed in range(3):
        config = stargeo.compose(*words.split(), "dataset.target=crop", f"split.seed={seed}")
        trial = split_and_prepare(config, load_dataset(config))
        trained = {trial.data.classes.names[index] for index in trial.train.target}
        assert trained == {"corn", "rice", "reed"}
        assert "cannot show 'sand'" in trial.data.notes["left out of the fit"]


def test_clouds_are_bridged_and_empty_months_are_not(tmp_path):
    random = np.random.default_rng(0)
    level = random.uniform(1, 9, (30, 40))
    clear = level + np.arange(12)[:, None, None] / 10
    cloudy = clear.copy()
    cloudy[1:-1:2][random.random((5, 30, 40)) < 0.3] = np.nan
    noisy = level + random.normal(0, 0.3, level.shape)
    model = fit_scene(tmp_path, cloudy, noisy, "dataset.steps=12").model
    np.testing.assert_allclose(mapped(model, cloudy, tmp_path), level, atol=0.1)
    cloudy[4:8, :10] = np.nan
    blank = np.isnan(mapped(model, cloudy, tmp_path))
    assert blank[:10].all() and not blank[10:].any()
    cloudy[4:8] = np.nan
    with pytest.raises(StargeoError, match="fill_gaps=true"):
        mapped(model, cloudy, tmp_path)


def test_gaps_in_a_table(model):
    new = survey(40, 1)
    holed = new.assign(warmth=new.warmth.mask(new.index == 0), soil=new.soil.mask(new.index == 1))
    holed.loc[2, "soil"] = "peat"
    with pytest.warns(StargeoWarning) as heard:
        found = stargeo.predict(model, holed).prediction
    assert [str(each.message)[:13] for each in heard] == ["not predicted", "unseen catego"]
    assert found[:2].isna().all()
    average_soil = truth(new)[2] - SOILS[new.soil[2]] + 2
    assert found[2] == pytest.approx(average_soil, abs=0.3)
    np.testing.assert_allclose(found[3:], truth(new)[3:], atol=0.05)
    with pytest.raises(StargeoError, match=r"'warmth'; fill_gaps=true"):
        stargeo.predict(model, new.assign(warmth=None))


def test_a_few_gaps_in_training_license_a_few_more():
    frame, new = survey(), survey(100, 1)
    model = fit(frame.assign(red=frame.red.mask(frame.index < 6))).model
    for n_empty, n_blank in [(4, 0), (50, 50)]:
        holed = new.assign(red=new.red.mask(new.index < n_empty))
        assert stargeo.predict(model, holed).prediction.isna().sum() == n_blank


def test_a_test_row_without_a_prediction_has_no_score():
    frame = survey()
    tested = fit(frame).rows(Role.TEST)
    frame.loc[tested[:3], "warmth"] = np.nan
    outcome = evaluate(fit(frame))
    np.testing.assert_array_equal(outcome.rows(Role.TEST), tested[3:])
    assert outcome.scores(Role.TEST)["ridge"]["rmse"] < 0.05


@pytest.mark.parametrize("n_rows", [1, 50])
@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda f: f.assign(warmth=f.warmth + 273.15), "warmth"),
        (lambda f: f.assign(red=f.red / 10_000), "red"),
        (lambda f: f.assign(x=f.y, y=f.x), "coords"),
        (lambda f: f.assign(x=f.x / 0.3048, y=f.y / 0.3048), "coords"),
        (lambda f: f.assign(x=f.x / 1000, y=f.y / 1000), "coords"),
        (lambda f: f.assign(x=f.x / 1e5 - 122, y=f.y / 111_000), "coords"),
    ],
)
def test_other_units_are_refused_unless_meant(model, change, key, n_rows):
    new = change(survey(n_rows, 1))
    with pytest.raises(StargeoError, match=rf"extrapolate=\[{key}\]"):
        stargeo.predict(model, new)
    found = stargeo.predict(model, new, extrapolate=[key]).prediction
    np.testing.assert_allclose(found, truth(new), atol=0.2)


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.assign(warmth=f.warmth * 1.8 + 32),
        lambda f: f.assign(warmth=f.warmth + 273.15 * (f.index < 20)),
        lambda f: f.assign(soil=f.soil.str[0]),
    ],
)
def test_what_takes_many_rows_to_see(model, change):
    with pytest.raises(StargeoError, match="extrapolate="):
        stargeo.predict(model, change(survey(100, 1)))


def test_a_later_warmer_year_elsewhere_is_predicted(model):
    new = survey(100, 1).assign(year=2022, warmth=lambda f: f.warmth + 6, x=lambda f: f.x + 2e5)
    np.testing.assert_allclose(stargeo.predict(model, new).prediction, truth(new), atol=0.05)


def test_scenes_in_other_units_or_with_fill_values(tmp_path):
    bands, target = imagery()
    model = fit_scene(tmp_path, bands, target).model
    for changed in (bands + 1000, bands / 10_000):
        with pytest.raises(StargeoError, match="extrapolate="):
            mapped(model, changed, tmp_path)
        assert not list(tmp_path.glob("*map*"))
    margin = np.arange(40) >= 37
    wanted = np.where(margin, np.nan, target)
    np.testing.assert_allclose(mapped(model, bands * ~margin, tmp_path), wanted, atol=1e-3)
    bands[1, :, margin] = -9999
    with pytest.raises(StargeoError, match=r"dataset\.nodata=-9999"):
        fit_scene(tmp_path, bands, wanted)


def carried(folder, b, share=0.1, **keys):
    survey().to_csv(folder / "a.csv", index=False)
    b.to_csv(folder / "b.csv", index=False)
    config = stargeo.compose(
        "method=base", "model.depth=2", "training.epochs=30", "dataset=table",
        f"dataset.path={folder}/a.csv", "dataset.target=value", "transfer=region",
        f"transfer.to={{path:{folder}/b.csv}}", f"transfer.share={share}",
    ) | keys  # fmt: skip
    settings = {key: value for key, value in config["transfer"].items() if key != "_target_"}
    return transfer(config, Log(), None, **settings)


def test_transfer_holds_b_against_a_and_keeps_its_sites_whole(tmp_path):
    b = survey(200, 1)
    kelvin = b.assign(warmth=b.warmth + 273.15)
    with pytest.raises(StargeoError, match=r"b\.csv.*extrapolate=\[warmth\]"):
        carried(tmp_path, kelvin)
    adapted = carried(tmp_path, kelvin, extrapolate="warmth").model
    with pytest.raises(StargeoError, match="'warmth' is mostly"):
        stargeo.predict(adapted, b)
    b[["x", "y"]] = b[["x", "y"]][:40].to_numpy().repeat(5, axis=0)
    b.loc[:9, "red"] = np.nan
    written(carried(tmp_path, b, share=0.3), tmp_path)
    table = pd.read_csv(tmp_path / "predictions.csv")
    assert (table.prediction.isna() == b.red.isna()).all()
    assert table.groupby("x").split.nunique().max() == 1
    assert set(table.split) == {"train", "val", "test", "unused"}


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(30)[::-1]),
        pd.Index(list("abc") * 10, name="plot"),
        pd.MultiIndex.from_product([range(10), list("abc")], names=["site", None]),
    ],
)
def test_a_frame_keeps_its_index_and_is_not_changed(model, index):
    frame = survey(30, 1).set_axis(index)
    before = frame.copy(deep=True)
    found = stargeo.predict(model, frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(found.drop(columns="prediction"), before)
    frame["p"] = found.prediction
    np.testing.assert_allclose(frame.p, frame.value, atol=0.1)


def test_a_geodataframe_comes_back_as_one():
    frame = survey().sample(frac=1, random_state=0)
    points = gpd.points_from_xy(frame.x, frame.y, crs=UTM["crs"])
    shapes = gpd.GeoDataFrame(frame.drop(columns=["x", "y"]), geometry=points)
    moved = shapes.to_crs(4326).rename_geometry("place")
    found = stargeo.predict(fit(shapes).model, moved)
    assert found.crs == moved.crs and found.geometry.equals(moved.geometry)
    assert (found.prediction - frame.value).abs().max() < 0.1


def test_a_callers_array_is_not_overwritten(tmp_path):
    model = fit_scene(tmp_path, *imagery()).model
    raw = np.full((2, 1, 4), 600, np.float32)
    assert np.abs(model.samples(raw, np.zeros((2, 2))).features).max() < 0.2
    assert (raw == 600).all()


@pytest.mark.parametrize("key", ["layer", "encoding", "trust", "extrapolate"])
def test_a_key_without_effect_is_refused(model, key):
    with pytest.raises(StargeoError, match=f"^{key} "):
        stargeo.predict(model, survey(5), **{key: "latin1"})


def districts(n_rows):
    random = np.random.default_rng(0)
    codes, a = random.integers(900, size=n_rows), random.normal(size=n_rows)
    frame = pd.DataFrame(random.random((n_rows, 2)), columns=["x", "y"])
    mean = random.normal(size=900)[codes] + 5 * a
    value = mean + random.normal(0, 0.3, n_rows)
    return frame.assign(a=a, district=[f"d{code}" for code in codes], value=value), mean


def test_900_categories_keep_their_effects_in_little_memory(tmp_path):
    frame, mean = districts(60_000)
    tracemalloc.start()
    model = fit(frame).model
    found = stargeo.predict(model, frame).prediction
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000 * 900  # a quarter of the indicators as float32
    assert np.sqrt(np.mean((found - mean) ** 2)) < 0.15  # Without the effects it is 1.
    save_model(model, tmp_path / "model")
    (tmp_path / "metrics.json").write_text(json.dumps({}))
    np.testing.assert_array_equal(stargeo.predict(tmp_path, frame[:9]).prediction, found[:9])


def test_a_rows_own_target_is_not_in_its_coding(monkeypatch):
    monkeypatch.setattr(preprocessing, "MOST_INDICATORS", 0)
    frame, _ = districts(3000)
    noise = np.random.default_rng(1).normal(size=len(frame))
    fitted, features = Preprocessor.fit_transform(frame[["district"]], ["district"], 1, noise)
    assert abs(np.corrcoef(features[:, 0], noise)[0, 1]) < 0.1
    assert np.corrcoef(fitted.transform(frame[["district"]])[:, 0], noise)[0, 1] > 0.4
