"""Out-of-fold scores and files, and the table of a stack. The data is simulated."""

import numpy as np
import pandas as pd
import pytest
from rasters import read_raster, write_raster
from runs.own_methods import run_own
from scipy.spatial.distance import cdist
from sklearn import metrics as reference

import stargeo
from stargeo import runner
from stargeo.data.table import from_frame
from stargeo.experiment import held_out

pytestmark = pytest.mark.filterwarnings("ignore::stargeo.core.errors.StargeoWarning")
PLACE = ["row", "x", "y", "fold", "distance", "truth"]


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(runner, "write_result_maps", lambda outcome, folder: None)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(0, 900, (203, 2)), columns=["x", "y"])
    frame["a"] = random.uniform(-9, 9, 203)
    frame["value"] = random.normal(frame.a, 2)
    frame.loc[[0, 5, 6], "value"] = np.nan
    return frame


def cells(table, first):
    [line] = (line for line in table.splitlines() if line.startswith(f"| {first} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_without_test_rows_a_stack_is_scored_on_its_own_folds(frame, tmp_path):
    run = run_own("Stack", tmp_path, "split.test=0", data=from_frame(frame, target="value"))
    rows = pd.read_csv(tmp_path / "out_of_fold.csv")
    layers = ["prediction", "sd", "lower", "upper", "prediction_point", "prediction_bell"]
    assert list(rows) == PLACE + layers
    given, others = frame.iloc[rows.row], frame.drop(rows.row).dropna()
    assert rows.row.is_monotonic_increasing
    np.testing.assert_allclose(rows[["x", "y", "truth"]], given[["x", "y", "value"]])
    np.testing.assert_array_equal(rows.fold, 1 + (given.x > 450))
    np.testing.assert_allclose(rows.distance, cdist(given[["x", "y"]], others[["x", "y"]]).min(1))
    for column in ("prediction", "prediction_point"):  # The stack's bounds hold for its members.
        np.testing.assert_allclose(rows[column], given.a.clip(-5), atol=1e-5)

    rmse = reference.root_mean_squared_error(given.value, given.a.clip(-5))
    assert run.metrics["val"]["rmse"] == pytest.approx(rmse)
    assert run.metrics["val_rows"] == "out-of-fold"
    assert "on 100 out-of-fold rows" in run.table
    assert cells(run.table, "point")[:2] == ["0.250", f"{rmse:.3f}"]
    assert cells(run.table, "stack")[0] == "-"
    assert run.table.splitlines()[-4:] == [
        "- weights at 1.5 km from a label: bell 0.75, point 0.25",
        "- weights beyond 1.5 km: bell 1.00",
        "- dropped: STAR-GP (too few rows)",
        "- possible range: -5 or more",
    ]
    assert pd.read_csv(tmp_path / "metrics.csv", index_col=0).loc["weight", "bell"] == 0.75
    report = (tmp_path / "report.html").read_text()
    for text in ("on the out-of-fold rows", "median out-of-fold row", ">weight<", "too few rows"):
        assert report.count(text) == 1


def test_a_stack_that_is_reused_keeps_its_folds_and_compares_as_one_row(frame, tmp_path):
    data = from_frame(frame, target="value")
    config = stargeo.compose("split=random") | {"method": {"_target_": "runs.own_methods.Stack"}}
    said, folders = [], [tmp_path / name for name in ("first", "again", "bell")]
    for folder in folders[:2]:
        run = runner.execute(config, folder, [], data, said.append, stages=tmp_path / "stages")
    assert "  stack: already fitted, so reused" in said
    first, again = ((folder / "out_of_fold.csv").read_text() for folder in folders[:2])
    assert first == again
    assert "on 40 test rows" in run.table
    assert f"- stack on 80 out-of-fold rows: RMSE {run.metrics['val']['rmse']:.3f}" in run.table
    run_own("Bell", folders[2], data=data)
    found = stargeo.compare(*folders[1:], output=tmp_path / "table")
    assert sorted(found.table.method) == ["runs.own_methods.Bell", "runs.own_methods.Stack"]
    assert "rank" not in found.table
    assert np.isfinite(found.differences.low).all()
    assert "The validation scores of runs.own_methods.Stack are out-of-fold." in found.notes


def test_a_large_scene_lists_a_sample_of_its_pixels_with_probabilities(tmp_path, monkeypatch):
    monkeypatch.setattr(held_out, "MOST_LISTED", 100)
    random = np.random.default_rng(0)
    classes = random.integers(3, size=(4, 300))
    band = random.normal(classes, 0.5).round(1).astype(np.float32) + 0.02
    keys = {"features": band, "labels": (classes + 1).astype(np.uint8)}
    files = [f"dataset.{k}={write_raster(tmp_path / f'{k}.tif', v)}" for k, v in keys.items()]
    scene = ["dataset=raster", "dataset.task=classification", "dataset.class_names={1:a,2:b,3:c}"]
    run = run_own("Stack", tmp_path / "run", *scene, *files)
    rows = pd.read_csv(run.folder / "out_of_fold.csv")
    pixels = rows.row, rows["column"]
    assert len(rows) == 100
    assert set(read_raster(run.folder / "split.tif")[pixels]) == {1, 2}
    assert list(rows.truth) == list(np.array(list("abc"))[classes[pixels]])
    mapped = read_raster(run.folder / "probabilities.tif")[pixels]
    np.testing.assert_allclose(100 * rows.p_a, mapped, atol=0.501)
    assert list(rows.prediction_nearest) == list(rows.prediction)
    assert set(rows.prediction_first_class) == {"a"}
    assert cells(run.table, "class") == ["F1 of stack", "support"]
    assert cells(run.table, "member")[:2] == ["weight", "F1"]
    assert "first class recall" in pd.read_csv(run.folder / "metrics.csv")


def test_a_sweep_pools_each_configurations_folds(frame, tmp_path):
    frame.to_csv(tmp_path / "sites.csv", index=False)
    table = ["dataset=table", f"dataset.path={tmp_path}/sites.csv", "dataset.target=value"]
    folds = [*table, "method=ridge", "split=kfold", "split.folds=2", "split.buffer=50"]
    found = stargeo.sweep(*folds, "split.size=200,300", folder=(root := tmp_path / "sweep"))
    for size, rmse in zip(found.table["split.size"], found.table.test_rmse, strict=True):
        name = f"size-{float(size):g}"
        rows = pd.read_csv(root / f"{name}_out_of_fold.csv")
        assert list(rows) == [*PLACE, "prediction"]
        assert list(rows.row) == list(frame.dropna().index)
        assert reference.root_mean_squared_error(rows.truth, rows.prediction) == pytest.approx(rmse)
        second = pd.read_csv(root / f"{name}_fold-2" / "predictions.csv")
        tested, used = second[second.split == "test"], second[second.split.isin(["train", "val"])]
        np.testing.assert_allclose(rows.prediction[rows.fold == 2], tested.prediction)
        gaps = cdist(tested[["x", "y"]], used[["x", "y"]]).min(axis=1)
        np.testing.assert_allclose(rows.distance[rows.fold == 2], gaps)
    # One fold alone is not out-of-fold, and the earlier files are not of this sweep.
    stargeo.sweep(*folds, "split.size=200", "split.fold=1", folder=root)
    assert not list(root.glob("*out_of_fold.csv"))
