"""Scores from block sums, paired intervals, and what may be ranked."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.ndimage import gaussian_filter
from sklearn import metrics

import stargeo
from stargeo import StargeoError
from stargeo.comparison.saved_runs import SavedRun
from stargeo.comparison.table import compare_runs
from stargeo.core.space import Space
from stargeo.formats.table_text import latex
from stargeo.scoring.blocks import BLOCKS_FILE, spatial_blocks
from stargeo.scoring.metrics import scores_of

SIDE = 64
COORDS = np.indices((SIDE, SIDE)).reshape(2, -1).T.astype(float)
BLOCKS, N_BLOCKS = spatial_blocks(Space(), COORDS, np.arange(SIDE**2))


def fake_run(method, errors, val=1.0, seed=0, test_rows="same", val_rows="same", **settings):
    terms = {"rows": 1 + 0 * errors, "squared": errors**2, "absolute": np.abs(errors)}
    terms |= {"truth": 0 * errors, "truth_squared": 1 + 0 * errors}
    sums = {name: np.bincount(BLOCKS, term, N_BLOCKS) for name, term in terms.items()}
    scores = {"val": {"rmse": val}, "test": {"rmse": float(np.sqrt(np.mean(errors**2)))}}
    settings |= {"method": method, "seed": str(seed)}
    folder, name = Path(f"{method}-{seed}"), "fake (simulated)"
    return SavedRun(folder, name, True, scores, 1, settings, test_rows, val_rows, SIDE**2, sums)


def compared(*runs):
    return compare_runs(runs, None, ["seed"], 32)


def field(random, smoothness=2):
    values = gaussian_filter(random.normal(size=(SIDE, SIDE)), smoothness, mode="wrap").ravel()
    return values * 2 * smoothness * np.sqrt(np.pi)  # of variance 1


@pytest.mark.parametrize("seeds", [1, 3])
def test_intervals_cover_the_truth_under_correlated_errors(seeds):
    """Both methods have an RMSE of sqrt(2)."""
    random, covered = np.random.default_rng(seeds), 0
    for _ in range(100):
        shared, runs = field(random), []
        for method in "ab":
            errors = shared + field(random)
            luck = 1 + random.normal(0, 0.05, seeds) * (seeds > 1)
            runs += [fake_run(method, errors * luck[seed], seed=seed) for seed in range(seeds)]
        gap = compared(*runs).differences.iloc[0]
        covered += gap["low"] < 0 < gap["high"]
    assert 88 <= covered <= 99


def test_pairing_reveals_a_small_steady_difference():
    errors = field(np.random.default_rng(0))
    gap = compared(fake_run("a", errors), fake_run("b", 1.01 * errors, val=2)).differences.iloc[0]
    assert 0 < gap["low"] < 0.01 * errors.std() < gap["high"] < 0.012


def test_the_order_is_by_validation_alone():
    errors = field(np.random.default_rng(0))
    result = compared(fake_run("lucky", errors, val=2), fake_run("sound", 2 * errors, val=1))
    assert result.table["method"].tolist() == ["sound", "lucky"]
    assert "simulated" in result.title
    assert result.table["data"].str.contains("simulated").all()


def test_runs_on_other_rows_are_not_ranked():
    errors = field(np.random.default_rng(0))
    apart = compared(fake_run("a", errors), fake_run("b", errors, test_rows="other"))
    assert "rank" not in apart.table
    assert apart.differences.empty
    assert "different rows" in apart.text
    unlike = compared(fake_run("a", errors), fake_run("b", errors, val_rows="other"))
    assert "rank" not in unlike.table
    assert len(unlike.differences) == 1


def test_a_column_for_each_setting_that_varied_and_no_other():
    errors = field(np.random.default_rng(0))
    sizes = [("dnn", "3", "8"), ("dnn", "3", "16"), ("lstm", "2", "8")]
    runs = [
        fake_run("a", errors, model=model, **{"model.depth": depth, "model.width": width})
        for model, depth, width in sizes
    ]
    assert list(compared(*runs).table.columns[:4]) == ["rank", "model", "model.width", "data"]


def test_a_copy_is_no_new_seed():
    errors = field(np.random.default_rng(0))
    assert compared(fake_run("a", errors), fake_run("a", errors)).table["seeds"].tolist() == [1]


def test_a_seed_that_lacks_a_fold_is_left_out():
    errors = field(np.random.default_rng(0))
    runs = [
        fake_run("a", errors * seed, seed=seed, test_rows=fold, **{"split.fold": fold})
        for seed, fold in [(1, "1"), (1, "2"), (9, "1")]
    ]
    result = compared(*runs)
    assert result.table["test_rmse"].item() == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "1 seed(s) lack a fold" in result.text


def test_blocks_are_even_and_the_same_in_any_unit_and_never_part_a_site():
    assert set(np.bincount(BLOCKS)) == {SIDE**2 // N_BLOCKS}
    coords = np.random.default_rng(0).random((40, 2)).repeat(25, axis=0)
    blocks, _ = spatial_blocks(Space(), coords, np.arange(1000))
    assert len(set(blocks)) == 40
    assert (np.ptp(blocks.reshape(40, 25), axis=1) == 0).all()
    assert (spatial_blocks(Space(), coords * 3048 + 5e5, np.arange(1000))[0] == blocks).all()


def test_a_scenes_sums_give_the_scores_of_its_pixels(here, no_maps):
    run = stargeo.run("method=base", "dataset.size=32", "training.epochs=1", folder="run")
    trial = run.outcome.trial
    rows = np.flatnonzero(trial.roles == 3)
    weights = np.random.default_rng(0).integers(0, 3, N_BLOCKS)
    counts = weights[spatial_blocks(trial.data.space, trial.data.coords, rows)[0]]
    pair = (
        trial.data.target[rows].repeat(counts),
        run.outcome.test["base"].prediction.repeat(counts),
    )
    scores = scores_of(load_file(f"run/{BLOCKS_FILE}"), weights[None])
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    for mean in ("weighted", "macro"):
        assert scores[f"f1_{mean}"] == pytest.approx(metrics.f1_score(*pair, average=mean))


def test_compare_finds_runs_writes_its_files_and_replaces_nothing(table, no_maps):
    first = stargeo.run(*table, folder="runs/a=1").metrics["test"]["mae"]
    second = stargeo.run(*table, "model.depth=1", folder="runs/deep/b").metrics["test"]["mae"]
    result = stargeo.compare("runs", "runs/a=1", output="out", score="mae")
    assert abs(pd.read_csv("out/differences.csv")["difference"].item()) == pytest.approx(
        abs(first - second)
    )
    assert result.shown["test MAE"][0] in Path("out/summary.tex").read_text()
    assert 'href="./../runs/a%3D1/report.html"' in Path("out/report.html").read_text()
    with pytest.raises(StargeoError, match="overwrite=true"):
        stargeo.compare("runs", output="out")
    with pytest.raises(StargeoError, match="holds a single run"):
        stargeo.compare("runs", output="runs/a=1", overwrite=True)
    with pytest.raises(StargeoError, match="no finished run"):
        stargeo.compare("out")

    shutil.copytree("runs/a=1", "runs/edited")
    changed = json.loads(Path("runs/edited/metrics.json").read_text())
    changed["val"]["rmse"] += 1
    Path("runs/edited/metrics.json").write_text(json.dumps(changed))
    assert stargeo.compare("runs/a=1", "runs/edited").table["folder"][1] == "runs/edited"
    Path("runs/edited", BLOCKS_FILE).write_bytes(b"cut short")
    with pytest.raises(StargeoError, match="runs/edited is damaged"):
        stargeo.compare("runs")


FORMAT_1_TARGETS = {
    "dataset": "stargeo.data.table.load",
    "split": "stargeo.data.splits.random",
    "model": "stargeo.models.networks.dnn",
    "method": "stargeo.methods.ridge.Ridge",
}


def test_a_run_of_format_1_compares_under_the_same_names(table, no_maps):
    ridge = [*table[:4], "split=random", "method=ridge"]
    stargeo.run(*ridge, "seed=1", folder="runs/old")
    stargeo.run(*ridge, "seed=2", folder="runs/new")
    record = json.loads(Path("runs/old/run.json").read_text())
    for group, target in FORMAT_1_TARGETS.items():
        del record["config"][group]["_name_"]
        record["config"][group]["_target_"] = target
    Path("runs/old/run.json").write_text(json.dumps(record))
    pooled = stargeo.compare("runs", output="both").table
    assert pooled[["method", "seeds"]].to_numpy().tolist() == [["ridge", 2]]

    # A job that failed in a sweep of format 1 still keeps its row from being scored.
    Path("runs/failed").mkdir()
    Path("runs/failed/failed.json").write_text(json.dumps(record["config"] | {"seed": 3}))
    assert "ridge: NO SCORES" in stargeo.compare("runs", output="with_failure").text


def test_text_stays_text_in_latex():
    text = latex(pd.DataFrame({"a_b": [r"[x] \input{y} 5% & $"], "n": ["-1 ± 2"]}), "#1", 1)
    assert r"{[}x{]} \textbackslash{}input\{y\} 5\% \& \$ & $-$1 $\pm$ 2 \\" in text
    assert r"a\_b" in text
    assert r"\caption{\#1}" in text
