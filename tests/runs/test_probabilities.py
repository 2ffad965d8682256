"""Scores and bands of class probabilities, against scikit-learn. The data is simulated."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasters import read_raster, write_raster
from runs.own_methods import run_own
from safetensors.numpy import load_file, save_file
from scipy.special import softmax
from sklearn import metrics as reference

import stargeo
from stargeo import StargeoError, runner
from stargeo.data.table import from_frame
from stargeo.inference.laws import Shares
from stargeo.scoring import auc
from stargeo.scoring.blocks import BLOCKS_FILE
from stargeo.scoring.metrics import as_one_set, law_sums

pytestmark = pytest.mark.filterwarnings("ignore::stargeo.core.errors.StargeoWarning")


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(runner, "write_result_maps", lambda outcome, folder: None)


def draw(shares, shape):
    """Return classes, and a feature that tells them apart in part."""
    random = np.random.default_rng(0)
    classes = random.choice(len(shares), shape, p=shares)
    return classes, random.normal(classes, 0.7).round(1)


def shares_at(feature, n_classes):
    return softmax(-((feature[..., None] - np.arange(n_classes)) ** 2), axis=-1)


def scikit_learns(truth, shares):
    given = shares[:, 1] if shares.shape[1] == 2 else shares
    return {
        "log_loss": reference.log_loss(truth, given),
        "brier": reference.brier_score_loss(truth, given),
        "auc": reference.roc_auc_score(truth, given, multi_class="ovr"),
    }


def survey(shares):
    classes, feature = draw(shares, 400)
    x, y = np.random.default_rng(1).uniform(0, 900, (2, 400))
    return pd.DataFrame({"x": x, "y": y, "a": feature, "kind": classes})


def run_on(frame, folder, *overrides):
    data = from_frame(frame, target="kind", task="classification", genuine=0)
    return run_own("Nearest", folder, *overrides, data=data)


@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.5, 0.2, 0.2, 0.1]])
def test_a_tables_scores_are_scikit_learns(shares, tmp_path, monkeypatch):
    monkeypatch.setattr(auc, "MOST_PROBABILITIES", 10)  # Only scenes are sampled.
    run = run_on(survey(shares), tmp_path)
    written = pd.read_csv(tmp_path / "predictions.csv")
    for role in ("val", "test"):
        rows = written[written.split == role]
        wanted = scikit_learns(rows.kind, shares_at(rows.a.to_numpy(), len(shares)))
        assert {name: run.metrics[role][name] for name in wanted} == pytest.approx(wanted)
    assert f"{wanted['auc']:.3f}" in next(line for line in run.table.split("\n") if "AUC" in line)


def test_a_class_that_is_absent_or_unknown_to_the_model():
    shares = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.3, 0.3, 0.4], [0.5, 0.1, 0.4]])
    truth = np.array([0, 1, 0, 3])
    found = as_one_set(law_sums(truth, Shares(shares), np.zeros(4, int), 1))
    padded, labels = np.pad(shares, [(0, 0), (0, 1)]), range(4)
    assert found["log_loss"] == pytest.approx(reference.log_loss(truth, padded, labels=labels))
    assert found["brier"] == pytest.approx(reference.brier_score_loss(truth, padded, labels=labels))
    each = [reference.roc_auc_score(truth == index, shares[:, index]) for index in (0, 1)]
    assert auc.macro_auc(truth, shares, np.ones(4)) == pytest.approx(np.mean(each))
    assert auc.macro_auc(truth * 0, shares, np.ones(4)) is None


def test_a_scene_has_exact_sums_a_sampled_auc_and_a_band_for_each_class(tmp_path, monkeypatch):
    monkeypatch.setattr(auc, "MOST_PROBABILITIES", 9000)
    classes, band = draw([0.6, 0.35, 0.05], (40, 600))
    band[0, 0] = np.nan
    image = write_raster(tmp_path / "image.tif", band.astype(np.float32))
    labels = write_raster(tmp_path / "labels.tif", (classes + 1).astype(np.uint8))
    names = "class_names={1:'../<b> & \"c\"',2:'玉米 é',3:'a\tb'}"
    keys = [f"features={image}", f"labels={labels}", "task=classification", names]
    scene = ["dataset=raster", "split.test=0.6", *(f"dataset.{key}" for key in keys)]
    run = run_own("Nearest", tmp_path / "run", *scene)
    tested, shares = read_raster(run.folder / "split.tif") == 3, shares_at(band, 3)
    wanted, found = scikit_learns(classes[tested], shares[tested]), run.metrics["test"]
    assert 1e-6 < abs(found["auc"] - wanted.pop("auc")) < 0.01
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)

    stargeo.predict(run.model, image, tmp_path / "map.tif")
    for path in (run.folder / "probabilities.tif", tmp_path / "map_probabilities.tif"):
        with rasterio.open(path) as file:
            assert file.descriptions == ('p_../<b> & "c" (%)', "p_玉米 é (%)", "p_a b (%)")
            assert file.colorinterp[0].name == "gray"
            percent = file.read(masked=True).astype(float).filled(np.nan)
        np.testing.assert_allclose(percent.transpose(1, 2, 0), 100 * shares, atol=0.501)
    stargeo.predict(run.model, image, tmp_path / "map.tif", probability_bands=False, overwrite=True)
    assert not (tmp_path / "map_probabilities.tif").exists()


def test_folds_are_pooled_and_earlier_runs_still_compare(tmp_path):
    frame, tested = survey([0.6, 0.4]), []
    for fold in (1, 2):
        folds = ["split=kfold", "split.folds=2", f"split.fold={fold}", "split.size=200"]
        run_on(frame, tmp_path / "new" / str(fold), *folds)
        written = pd.read_csv(tmp_path / "new" / str(fold) / "predictions.csv")
        tested.append(written[written.split == "test"])
    pooled, *each = (
        scikit_learns(rows.kind, shares_at(rows.a.to_numpy(), 2))
        for rows in (pd.concat(tested), *tested)
    )
    [row] = stargeo.compare(tmp_path / "new", output=tmp_path / "a").table.itertuples()
    assert (row.test_log_loss, row.test_brier) == pytest.approx(
        (pooled["log_loss"], pooled["brier"])
    )
    assert row.test_auc == pytest.approx(np.mean([one["auc"] for one in each]))

    runs = [run_on(frame, tmp_path / str(seed), f"seed={seed}").folder for seed in (0, 1)]
    by_seed = {"over": [], "overwrite": True, "output": tmp_path / "b"}
    assert stargeo.compare(*runs, score="brier", **by_seed).differences.low[0] == 0
    assert np.isnan(stargeo.compare(*runs, score="auc", **by_seed).differences.low[0])
    for folder in (runs[0], tmp_path / "new" / "2"):
        without_probability_scores(folder)
    assert stargeo.compare(*runs, **by_seed).table.test_auc.isna().tolist() == [True, False]
    assert "test_brier" not in stargeo.compare(tmp_path / "new", **by_seed).table
    with pytest.raises(StargeoError, match="not every run has the score auc"):
        stargeo.compare(*runs, score="auc", **by_seed)


def without_probability_scores(folder):
    """Make the run like one that was saved in format 1."""
    new = ("log_loss", "brier", "auc")
    metrics, sums = (
        json.loads((folder / "metrics.json").read_text()),
        load_file(folder / BLOCKS_FILE),
    )
    for role in ("val", "test"):
        metrics[role] = {name: value for name, value in metrics[role].items() if name not in new}
    (folder / "metrics.json").write_text(json.dumps(metrics))
    save_file({name: sums[name] for name in sums if name not in new}, folder / BLOCKS_FILE)
