"""Fill values, copies of the labels and doubtful classes end rightly or in a refusal."""

import numpy as np
import pandas as pd
import pytest
from rasters import write_raster

import stargeo
from stargeo import StargeoError
from stargeo.data.nodata import fill_value
from stargeo.data.table import from_frame
from stargeo.experiment.trial import load_dataset, prepare, split

N = 300
TEST_ROWS = np.arange(N) >= 100
CROPS = np.array(["corn", "rice", "soy"])


@pytest.fixture(scope="module")
def config():
    return stargeo.compose("method=boosting", "split=column")


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x, y, rain, heat = random.uniform(1, 9, (4, N))
    value = 2 * rain + random.normal(0, 1, N)
    roles = np.where(TEST_ROWS, "test", np.where(np.arange(N) < 80, "train", "val"))
    return pd.DataFrame({"x": x, "y": y, "rain": rain, "heat": heat, "z": value, "split": roles})


def with_crops(frame):
    return frame.assign(z=CROPS[np.digitize(frame.z, [7, 13])])


def prepared(config, data):
    return prepare(config, *split(config, data))


def features(config, frame, **settings):
    return prepared(config, from_frame(frame, target="z", **settings)).model.schema.bands


def scene(folder, bands, labels, *words):
    image = write_raster(folder / "image.tif", np.stack(bands).astype(np.float32))
    task = "regression" if labels.dtype.kind == "f" else "classification"
    words += (f"dataset.labels={write_raster(folder / 'labels.tif', labels)}",)
    words += (f"dataset.features={image}", f"dataset.task={task}")
    config = stargeo.compose("dataset=raster", "method=boosting", "split=random", *words)
    return prepared(config, load_dataset(config))


def noise(size=N, seed=1):
    return np.random.default_rng(seed).normal(size=size)


def slipped(values, wrong, every=40):
    return np.where(np.arange(np.size(values)).reshape(np.shape(values)) % every, values, wrong)


@pytest.mark.parametrize("code", [-9999, 9999, -99, -999, 999, -32768, 65535, 255, -9999.9])
@pytest.mark.parametrize("column", ["z", "rain"])
def test_one_fill_value_in_a_test_row_is_refused(config, frame, column, code):
    frame.loc[N - 1, column] = code
    with pytest.raises(StargeoError, match=rf"'{column}' holds {code},.*dataset\.nodata.*genuine"):
        features(config, frame)


def test_a_fill_value_can_be_declared_or_vouched_for(config, frame):
    frame.loc[3, ["z", "rain"]] = np.nan, 9999  # The row has no label, but gets a prediction.
    for settings in ({}, {"genuine": "heat"}, {"genuine": 999}):
        with pytest.raises(StargeoError, match="'rain' holds 9999"):
            features(config, frame, **settings)
    for settings in ({"nodata": 9999}, {"genuine": 9999}, {"genuine": ["Rain"]}):
        assert features(config, frame, **settings) == ["heat", "rain"]
    with pytest.raises(StargeoError, match=r"'rian' \(dataset\.genuine\)"):
        features(config, frame, genuine="rian")


def test_a_fill_value_is_no_place_or_class(config, frame):
    with pytest.raises(StargeoError, match="'x' holds -9999"):
        features(config, frame.assign(x=slipped(frame.x, -9999, N)))
    crops = with_crops(frame).z
    codes = crops.map({"corn": 1, "rice": 2, "soy": 3})
    for labels, gap in [(codes, -9999), (codes, 255), (codes, 99), (crops, "-999"), (crops, "?")]:
        table = frame.assign(z=slipped(labels, gap))
        with pytest.raises(StargeoError, match=r"target 'z'.*dataset\.nodata"):
            features(config, table, task="classification")
        data = from_frame(table, target="z", task="classification", nodata=gap)
        assert len(prepared(config, data).data.classes.names) == 3


def test_gaps_are_told_from_data_by_the_rest_of_the_column():
    random = np.random.default_rng(0)
    amounts = random.lognormal(3, 1, N)
    for values, code in [
        (slipped(amounts * 1e4, -9999), -9999),
        (slipped(noise(), 1e6), 1e6),
        (slipped(noise() + 290, 0), 0),
        (slipped(random.integers(0, 180, N), 255), 255),
        (slipped(random.random(N), 6.5535).astype(np.float32), 6.5535),
        (np.append(noise(), [-9999, -9998]), -9999),
        (np.append(random.uniform(500, 30_000, N), [9999] * 9), None),
        (random.integers(1, 11, N) * 1000 - 1, None),
        (random.normal(200, 40, N).round().clip(0, 255), None),
        (np.where(random.random(N) < 0.6, 0, amounts), None),
        (random.integers(0, 2, N) * 255, None),
        (random.integers(-1, 2, N), None),
        (np.repeat(np.append(amounts, 4321), 8), None),  # a remote site, visited like the others
    ]:
        assert fill_value(values) == code


def test_fill_values_of_a_scene_name_their_own_keys(tmp_path):
    band = noise((40, 40))
    value = (band + noise((40, 40), 2)).astype(np.float32)
    with pytest.raises(StargeoError, match=r"'band_2' holds -99,.*dataset\.nodata"):
        scene(tmp_path, [band, slipped(band**2, -99, 97)], value)
    with pytest.raises(StargeoError, match=r"holds 9999,.*dataset\.label_nodata"):
        scene(tmp_path, [band], slipped(value, 9999))
    trial = scene(tmp_path, [band], slipped(value, 9999), "dataset.label_nodata=9999")
    assert trial.data.target.max() < 10


VALUE_COPIES = {
    "same": lambda z: z,
    "in pounds": lambda z: (z * 2.2).round(1),
    "logged": lambda z: -np.log(z + 5),
    "with slips": lambda z: slipped(z / 10 + 273, 274, 15),
    "logged with slips": lambda z: slipped(np.log(z + 5), 2),
    "with gaps": lambda z: slipped(z, np.nan, 2),
    "with zeros": lambda z: slipped(z, 0, 4),
}
CLASS_COPIES = {
    "same": lambda codes: codes,
    "recoded": lambda codes: np.array([0.7, -3, 0.1])[codes],
    "with slips": lambda codes: slipped(codes, (codes + 1) % 3),
    "with gaps": lambda codes: slipped(codes, np.nan, 2),
    "with zeros": lambda codes: slipped(codes + 1, 0, 4),
    "subclasses": lambda codes: 10 * codes + (noise(codes.shape, 3) > 0),
    "one class": lambda codes: 1.0 * (codes == 1),
}


@pytest.mark.parametrize("kind", VALUE_COPIES)
def test_a_copy_of_the_values_is_no_feature(config, frame, tmp_path, kind):
    assert features(config, frame.assign(a=VALUE_COPIES[kind](frame.z))) == ["heat", "rain"]
    value = frame.z.to_numpy(np.float32).reshape(15, 20)
    with pytest.raises(StargeoError, match=r"'band_2' is a copy.*dataset\.features"):
        scene(tmp_path, [noise((15, 20)), VALUE_COPIES[kind](value)], value)


@pytest.mark.parametrize("kind", CLASS_COPIES)
def test_a_copy_of_the_classes_is_no_feature(config, frame, tmp_path, kind):
    frame = with_crops(frame)
    codes = np.searchsorted(CROPS, frame.z)
    assert features(config, frame.assign(a=CLASS_COPIES[kind](codes))) == ["heat", "rain"]
    codes = codes.reshape(15, 20)
    with pytest.raises(StargeoError, match="'band_2' is a copy"):
        scene(tmp_path, [noise((15, 20)), CLASS_COPIES[kind](codes)], codes.astype(np.uint8) + 1)


@pytest.mark.parametrize("every", [N, 2])
def test_a_code_beside_a_misspelt_name_is_a_copy_either_way(config, frame, every):
    names = with_crops(frame).z
    codes = names.map({"corn": 1, "rice": 3, "soy": 5})
    names = names.mask(names.index.isin(names.index[names == "soy"][::every]), "soya")
    for z, a in (names, codes), (codes, names):
        assert features(config, frame.assign(z=z, a=a), task="classification") == ["heat", "rain"]


def test_presence_and_catch_copy_each_other(config, frame):
    catch = np.where(frame.rain > 5, frame.z, 0)
    for z, a in (catch, catch > 0), (catch > 0, catch):
        assert features(config, frame.assign(z=z, a=a)) == ["heat", "rain"]


def test_a_strong_predictor_is_no_copy(config, frame):
    crops = with_crops(frame)
    codes = np.searchsorted(CROPS, crops.z)
    wet = 1.0 * (frame.rain > 5)
    caught = np.where(frame.rain > 8, frame.z, 0)
    for table in [
        frame.assign(a=frame.z + noise() / 5),
        frame.assign(z=100 * wet + noise(), a=wet),
        frame.assign(z=caught, a=caught * np.exp(noise() / 5)),
        crops.assign(a=codes + noise() / 20),
        crops.assign(a=slipped(codes, (codes + 1) % 3, 6)),
        frame.assign(z=slipped(["absent"] * N, "found", 33), a=noise() > 2),
    ]:
        assert features(config, table) == ["a", "heat", "rain"]


def test_a_copy_that_was_asked_for_needs_vouching(config, frame):
    frame["a"] = frame.z
    with pytest.raises(StargeoError, match=r"'a' is a copy.*dataset\.features.*dataset\.genuine"):
        features(config, frame, features=["a", "rain"])
    assert features(config, frame, features=["a", "rain"], genuine="a") == ["a", "rain"]


def test_test_labels_have_no_say_in_the_features(frame, tmp_path):
    frame["a"] = frame.z
    spoilt = frame.assign(z=np.where(TEST_ROWS, noise(), frame.z))
    predictions = []
    for name, table in ("whole", frame), ("spoilt", spoilt):
        table.to_csv(path := tmp_path / f"{name}.csv", index=False)
        words = ["dataset=table", f"dataset.path={path}", "dataset.target=z"]
        run = stargeo.run(*words, "method=ridge", "split=column", folder=tmp_path / name)
        assert "a copy of the target" in run.outcome.trial.data.notes["column 'a'"]
        predictions.append(stargeo.predict(run.folder, frame.drop(columns=["a", "z"])).prediction)
    np.testing.assert_array_equal(*predictions)
    assert np.corrcoef(predictions[0], 2 * frame.rain)[0, 1] > 0.99


def test_the_loaded_data_keeps_a_column_that_one_run_leaves_out(config, frame):
    data = from_frame(frame.assign(a=frame.z), target="z")
    assert prepared(config, data).data.layout.features == ["heat", "rain"]
    assert list(data.features) == data.layout.features == ["a", "heat", "rain"]


@pytest.mark.parametrize("column", ["z", "soil"])
def test_names_that_differ_only_in_case_need_vouching(config, frame, column):
    frame = with_crops(frame).assign(soil=CROPS[np.arange(N) % 3])
    frame.loc[N - 1, column] = "Corn"
    with pytest.raises(StargeoError, match=rf"'{column}' holds 'Corn', 'corn'.*dataset\.genuine"):
        features(config, frame)
    assert features(config, frame, genuine=column) == ["heat", "rain", "soil"]


def test_codes_are_not_taken_for_amounts(frame):
    for name, codes in [
        ("z", np.arange(900) % 2 + 1.0),
        ("z", np.arange(900) % 300 * 7),
        ("z", np.array([1.1, 1.2, 2.1])[np.arange(900) % 3]),
        ("soil_code", np.arange(900) % 600 * 7),
    ]:
        table = pd.concat([frame] * 3).assign(**{name: codes})
        with pytest.raises(StargeoError, match=r"classes or amounts.*dataset\.task"):
            from_frame(table, target=name)
    assert from_frame(frame.assign(z=(frame.z * 1e4).round()), target="z").task == "regression"


def test_amounts_are_not_taken_for_classes(config, frame):
    for amounts in ((frame.z * 2).round() / 2, (frame.z * 2).round() + 120, frame.z * 10 // 1 * 5):
        with pytest.raises(StargeoError, match=r"dataset\.task=regression.*dataset\.genuine"):
            features(config, frame.assign(z=amounts), task="classification")
    for codes in (np.arange(N) % 30 + 1, np.arange(N) % 30 * 6 + 11):
        assert features(config, frame.assign(z=codes), task="classification") == ["heat", "rain"]
