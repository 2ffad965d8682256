"""A layer that is declared once reaches tables, frames and maps. The data is simulated."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasters import read_raster, write_raster
from runs.own_layers import CHANCE, SIDE

import stargeo
from stargeo import StargeoError, runner
from stargeo.data.table import from_frame
from stargeo.inference.answer import Answer
from stargeo.inference.mapping import as_bands
from stargeo.inference.prediction_table import with_predictions
from stargeo.methods.prediction import Layer, Prediction
from stargeo.storage.state_files import read_state, write_state

pytestmark = pytest.mark.filterwarnings("ignore::stargeo.core.errors.StargeoWarning")
OWN = "runs.own_layers.Layered"
BANDS = ("prediction", "sd", "lower", "upper", "ceiling")


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(runner, "write_result_maps", lambda outcome, folder: None)


def run_layered(folder, *overrides, data=None):
    config = stargeo.compose("method=ridge", "split=random", *overrides)
    return runner.execute(config | {"method": {"_target_": OWN}}, folder, [], data)


def test_a_users_layers_are_columns_of_tables_and_frames(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(0, 900, (60, 4)), columns=["x", "y", "a", "value"])
    frame["value"] = frame.a + frame.value / 3
    frame.loc[0, "x"] = np.nan
    run = run_layered(tmp_path, data=from_frame(frame, target="value", task="regression"))
    written = pd.read_csv(tmp_path / "predictions.csv")
    assert list(written) == [*frame, *BANDS, "side", "chance", "split"]
    train = written[written.split == "train"]
    sd = train.value.std(ddof=0)
    predicted = train.value.mean() + sd * (frame.a[1:] - train.a.mean()) / train.a.std(ddof=0)
    for table in (written, stargeo.predict(tmp_path, frame, trust=OWN)):
        assert table.loc[0, ["ceiling", "side", "chance"]].isna().all()
        np.testing.assert_allclose(table.ceiling[1:], predicted + 2 * sd, atol=1e-3)
        np.testing.assert_allclose(table.lower[1:], predicted - 1.959964 * sd, atol=1e-3)
        assert list(table.side[1:]) == list(np.where(frame.x[1:] // 20 % 2, "odd", "even"))
        assert (table.chance[1:] == 0.25).all()
    assert float((run.folder / "signed.txt").read_text()) == pytest.approx(written.ceiling[1])
    for name in ("lower", "mean", "split"):
        with pytest.raises(StargeoError, match=f"cannot name a layer '{name}'"):
            run.model.answer(Prediction(np.zeros((2, 1)), {Layer(name): [1, 2]}, sd=np.ones(2)))


def test_a_users_layers_are_bands_of_maps_or_rasters_beside_them(tmp_path):
    band, target = np.random.default_rng(0).normal(50, 5, (2, 6, 300)).astype(np.float32)
    target += band
    band[0, 0] = np.nan
    image = write_raster(tmp_path / "image.tif", band)
    keys = [f"features={image}", f"labels={write_raster(tmp_path / 'labels.tif', target)}"]
    scene = ["dataset=raster", "dataset.task=regression", *(f"dataset.{key}" for key in keys)]
    run = run_layered(tmp_path / "run", *scene)
    stargeo.predict(run.model, image, tmp_path / "map.tif")
    train = target[read_raster(run.folder / "split.tif") == 1]
    for main, side, odds in [
        ("run/predictions.tif", "run/side.tif", "run/odds.tif"),
        ("map.tif", "map_side.tif", "map_odds.tif"),
    ]:
        with rasterio.open(tmp_path / main) as file:
            assert file.descriptions == BANDS
            wanted = file.read(1) + 2 * train.std()
            assert np.isnan(wanted).sum() == 1
            np.testing.assert_allclose(file.read(5), wanted, rtol=1e-6)
        with rasterio.open(tmp_path / side) as file:
            assert (file.dtypes, file.nodata) == (("uint8",), 255)
            wanted = np.where(np.isnan(band), 255, np.tile([10, 20], 150))
            np.testing.assert_array_equal(file.read(1), wanted)
        assert "<Category>odd<" in (tmp_path / f"{side}.aux.xml").read_text()
        with rasterio.open(tmp_path / odds) as file:
            assert file.descriptions == ("chance (%)",)
            np.testing.assert_array_equal(file.read(1), np.where(np.isnan(band), 255, 25))

    # A raster beside a map is guarded like the map, and goes when the map is replaced.
    (tmp_path / "other_odds.tif").write_text("mine")
    with pytest.raises(StargeoError, match=r"other_odds\.tif exists"):
        stargeo.predict(run.model, image, tmp_path / "other.tif")
    assert [path.read_text() for path in tmp_path.glob("other*")] == ["mine"]
    plain = stargeo.run("method=ridge", "split=random", *scene, folder=tmp_path / "plain")
    stargeo.predict(plain.model, image, tmp_path / "map.tif", overwrite=True)
    assert [path.name for path in tmp_path.glob("map*")] == ["map.tif"]


def test_a_mask_is_written_as_ones_and_zeros():
    near = Layer("near", dtype=np.uint8, raster="near")
    answer = Answer({near: np.array([True, False])})
    assert list(as_bands(answer, np.array([True, False, True]))[near]) == [1, 255, 0]
    table = with_predictions(pd.DataFrame({"id": [7, 8, 9]}), np.array([0, 2]), answer)
    assert table.to_csv(index=False).split() == ["id,near", "7,1", "8,", "9,0"]


def test_a_prediction_comes_back_from_disk(tmp_path):
    own = {SIDE: np.array([0, 1]), Layer("gap", nodata=np.nan): np.array([0.5, 2])}
    first = Prediction(np.ones((2, 1)), own, sd=np.ones(2), partition=np.array([2, 1]))
    write_state({"kept": first.state()}, tmp_path)
    second = Prediction.from_state(read_state(tmp_path)["kept"])
    assert [layer.name for layer in second.layers] == ["partition", "sd", "side", "gap"]
    np.testing.assert_equal(vars(second), vars(first))


def test_a_layer_that_would_be_written_wrongly_is_refused():
    with pytest.raises(StargeoError, match="one value for each of 2 rows"):
        Prediction(np.ones((2, 1)), {CHANCE: np.ones((2, 2))})
    with pytest.raises(StargeoError, match="from 1 to 300, which uint8 cannot"):
        as_bands(Answer({Layer("count", dtype="uint8"): np.array([1, 300])}), np.ones(2, bool))
    with pytest.raises(StargeoError, match="may name a file"):
        Layer("odds", raster="../odds")
