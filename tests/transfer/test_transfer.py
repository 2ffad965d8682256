"""Training in one region and testing in another."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from sentinel.synthetic import write_raster

import stargeo
from stargeo import StargeoError

SMALL = ["model.depth=2", "model.width=16", "training.epochs=30"]
CROPS = np.array(["corn", "rice", "wheat"])


def region(seed, shift=0.0, n_rows=1000):
    """The class is the third of the range that `a` lies in. `shift` moves the sensor's zero."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((n_rows, 4)), columns=["x", "y", "a", "b"])
    return frame.assign(crop=CROPS[(3 * frame.a).astype(int)], a=frame.a + shift)


@pytest.fixture
def carry(tmp_path):
    region(0).to_csv(tmp_path / "a.csv", index=False)
    runs = iter(range(99))

    def run(b, *overrides):
        b.to_csv(tmp_path / "b.csv", index=False)
        to = [] if "transfer.to=" in str(overrides) else [f"transfer.to={{path:{tmp_path}/b.csv}}"]
        return stargeo.run(
            *SMALL, "method=base", "dataset=table", f"dataset.path={tmp_path}/a.csv",
            "dataset.target=crop", "transfer=region", *to,
            *overrides, folder=tmp_path / str(next(runs)),
        )  # fmt: skip

    return run


def predictions(run):
    return pd.read_csv(run.folder / "predictions.csv")


@pytest.mark.parametrize("method", [["method=base"], ["method=maml", "method.meta_steps=5"]])
def test_labels_of_b_mend_a_shift(carry, method):
    blind = carry(region(1, 0.3), *method, "transfer.share=0")
    adapted = carry(region(1, 0.3), *method, "transfer.share=0.2")
    assert set(predictions(blind).split) == {"test"}
    assert predictions(adapted).split.value_counts().to_dict() == {
        "test": 800,
        "train": 160,
        "val": 40,
    }
    for stage, scores in adapted.metrics["stages"].items():
        assert blind.metrics["stages"][stage]["test"]["accuracy"] < 0.5
        assert scores["test"]["accuracy"] > 0.85


def test_test_rows_of_b_change_nothing(carry):
    b = region(1, 0.3)
    first = predictions(carry(b, "transfer.share=0.1"))
    tested = first.split == "test"
    b.loc[tested, "crop"] = np.roll(b.crop[tested], 1)
    b.loc[tested, "b"] *= 1.2
    second = predictions(carry(b, "transfer.share=0.1"))
    np.testing.assert_array_equal(first.p_corn[~tested], second.p_corn[~tested])


def test_classes_and_columns_are_matched_by_name(carry):
    b = region(1).query("crop != 'corn'").rename(columns={"a": "A"}).assign(extra=1.5)
    b["crop"] = b.crop.str.title().mask(b.b < 0.1, "Barley")
    run = carry(b[b.columns[::-1]], "transfer.share=0.05")
    table = predictions(run).query("split == 'test'")
    right = table.crop.str.lower() == table.prediction
    assert right[table.crop != "Barley"].mean() > 0.9
    assert run.metrics["test"]["accuracy"] == pytest.approx(right.mean())
    assert pd.read_csv(run.folder / "metrics.csv", index_col=0).base["Barley"] == 0


def test_a_saved_run_gives_the_same_as_training_again(carry, tmp_path):
    direct = carry(region(1, 0.3), "transfer.share=0.1")
    table = [*SMALL, "dataset=table", "dataset.target=crop"]
    stargeo.run(*table, "method=base", f"dataset.path={tmp_path}/a.csv", folder=tmp_path / "a")
    overrides = [f"dataset.path={tmp_path}/b.csv", "transfer=region", f"transfer.run={tmp_path}/a"]
    saved = stargeo.run(*table, *overrides, "transfer.share=0.1", folder=tmp_path / "b")
    pd.testing.assert_frame_equal(predictions(saved), predictions(direct))
    record = json.loads((saved.folder / "run.json").read_text())
    assert record["config"]["method"]["_name_"] == "base"
    reloaded = stargeo.predict(saved.folder, tmp_path / "b.csv")
    assert reloaded.prediction.tolist() == predictions(direct).prediction.tolist()


def test_labels_that_trained_do_not_pass_for_a_new_region(carry):
    later = region(0, shift=0.01)
    first = carry(later, "dataset.crs=EPSG:32611", "transfer.share=0.1", "split.test=0")
    shared = int(first.outcome.trial.data.notes["test rows at places that trained"])
    assert 700 <= shared <= 800  # 800 rows trained, and 100 are not tested
    with pytest.raises(StargeoError, match="would now test it"):
        carry(later, "dataset.crs=EPSG:32611", f"transfer.run={first.folder}")


def test_from_a_table_to_a_raster_with_its_own_codes_and_band_order(carry, tmp_path):
    a, b = np.random.default_rng(0).random((2, 20, 20), np.float32)
    codes = np.array([7, 3, 5], np.uint8)[(3 * a).astype(int)]
    image = write_raster(tmp_path / "image.tif", np.stack([b, a]), 20)
    with rasterio.open(image, "r+") as file:
        file.descriptions = ["b", "a"]
    labels = write_raster(tmp_path / "labels.tif", codes, 20)
    to = f"dataset:raster,features:{image},labels:{labels},class_names:{{7:corn,3:rice,5:wheat}}"
    run = stargeo.run(
        *SMALL, "method=base", "dataset=table", f"dataset.path={tmp_path}/a.csv",
        "dataset.target=crop", "transfer=region", f"transfer.to={{{to}}}", "transfer.share=0",
        folder=tmp_path / "run",
    )  # fmt: skip
    with rasterio.open(run.folder / "predictions.tif") as file:
        assert run.metrics["test"]["accuracy"] == (file.read(1) == codes).mean() > 0.9


def test_half_trains_on_one_side_and_tests_on_the_other(carry):
    table = predictions(carry(region(1), "transfer.to=null", "transfer.half=north"))
    middle = (table.y.min() + table.y.max()) / 2
    assert ((table.split == "unused") == (table.y <= middle)).all()


def test_star_m_tunes_only_its_moderator(tmp_path):
    overrides = [
        *SMALL,
        "method=star_m",
        "dataset.size=64",
        "dataset.regions=2",
        "model.snapshot=7",
    ]
    first = stargeo.run(*overrides, folder=tmp_path / "a")
    moved = [
        "dataset.seed=1",
        "transfer=region",
        f"transfer.run={first.folder}",
        "transfer.share=0.1",
    ]
    second = stargeo.run(*overrides, *moved, folder=tmp_path / "b")
    before, after = (stargeo.load(run.folder).method for run in (first, second))
    samples = second.outcome.trial.train
    assert first.metrics["n_partitions"] > 1
    branches = [m.tree.all_outputs(samples.features) for m in (before, after)]
    np.testing.assert_array_equal(*branches)
    assert not np.allclose(before.weights(samples), after.weights(samples))
    assert list(second.metrics["stages"]) == ["STAR-M"]
    assert (second.folder / "branch_weights.png").exists()
    assert "simulated" in second.table


@pytest.mark.parametrize(
    ("b", "overrides", "message"),
    [
        (region(1).drop(columns="a"), [], r"b\.csv.*lacks 1 of.*'a'"),
        (region(1).assign(crop=lambda f: f.crop + "s"), [], "matched by name"),
        (region(1).assign(crop=lambda f: f.a * f.b), [], "is regression"),
        (region(1), ["method=svann"], "SVANN cannot be carried"),
        (region(1), ["transfer.to=null"], "needs one region B"),
        (region(1), ["transfer.to={paht:b.csv}"], r"did you mean 'transfer\.to\.path'"),
        (region(1), ["transfer.to={target:crop}"], "B would be A"),
    ],
)
def test_refusals(carry, b, overrides, message):
    with pytest.raises(StargeoError, match=message):
        carry(b, *overrides)
