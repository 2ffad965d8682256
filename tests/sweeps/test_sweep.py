"""Real sweeps: their table, their failures, and running them again."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stargeo
from stargeo import StargeoError
from stargeo.sweeps import job, launching

# A user's model that misbehaves on request. `noise` draws from every global generator.
MODEL = """
import os, random, signal, numpy, torch
from pathlib import Path

def net(n_features, width):
    if Path(f"raise-{width}").exists():
        raise ValueError("a bug of the user's")
    if Path(f"kill-{width}").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    Path(f"threads-{width}").write_text(str(torch.get_num_threads()))
    noise = random.random() + numpy.random.rand()
    layers = torch.nn.Linear(n_features, width), torch.nn.Dropout(noise / 4)
    return torch.nn.Sequential(*layers, torch.nn.Linear(width, 1))
"""


@pytest.fixture
def own_model(table):
    Path("my_model.py").write_text(MODEL)
    return [*table, "model._target_=my_model.net"]


def finished(folder):
    return {
        path.parent.name: path.stat().st_mtime_ns for path in Path(folder).glob("*/metrics.json")
    }


def test_the_table_is_that_of_separate_runs(own_model, no_maps):
    result = stargeo.sweep(*own_model, "model.width=2,16", "seed=1,2", folder="sweep")
    saved = pd.read_csv("sweep/summary.csv")
    assert list(saved.columns[:2]) == ["rank", "model.width"]
    assert saved["val_rmse"].is_monotonic_increasing
    assert Path("sweep/summary.md").read_text() == result.text
    # The last job of the sweep runs first here, so a leak from earlier jobs would show.
    alone = [
        stargeo.run(*own_model, "model.width=16", f"seed={seed}", folder=str(seed)).metrics
        for seed in (2, 1)
    ]
    scores = [one["test"]["rmse"] for one in alone]
    row = saved.set_index("model.width").loc[16]
    assert row["test_rmse"] == pytest.approx(np.mean(scores), rel=1e-12)
    assert row["test_rmse_sd"] == pytest.approx(np.std(scores, ddof=1), rel=1e-9)


def test_a_failure_spares_the_others_and_only_it_is_done_again(own_model, no_maps):
    Path("raise-2").touch()
    with pytest.raises(StargeoError, match=r"1 of 2 jobs failed.*width-2.*a bug of the user's"):
        stargeo.sweep(*own_model, "model.width=2,3", folder="sweep")
    assert "my_model.py" in Path("sweep/width-2/error.log").read_text()
    assert "FAILED width-2" in Path("sweep/summary.md").read_text()
    before = finished("sweep")
    assert list(before) == ["width-3"]
    Path("raise-2").unlink()
    result = stargeo.sweep(*own_model, "model.width=2,3", folder="sweep")
    assert len(result.table) == 2
    assert before.items() < finished("sweep").items()
    assert not list(Path("sweep").rglob("error.log"))


def test_a_sweep_can_grow_and_notices_what_has_changed(table, no_maps):
    def sweep(*overrides):
        return stargeo.sweep(*table, *overrides, folder="sweep").table["test_rmse"].item()

    sweep("seed=1")
    before = finished("sweep")
    first = sweep("seed=0,1")
    assert before.items() < finished("sweep").items()
    slower = sweep("seed=0,1", "training.learning_rate=0.001")
    assert slower != first
    assert list(finished("sweep/superseded")) == ["seed-0"]
    sites = pd.read_csv("sites.csv")
    sites.assign(height=sites["height"] * 10).to_csv("sites.csv", index=False)
    assert sweep("seed=0,1", "training.learning_rate=0.001") == pytest.approx(10 * slower, rel=1e-3)
    assert len(finished("sweep/superseded")) == 3


def test_a_sweep_replaces_no_file_of_the_users(table):
    Path("summary.csv").write_text("mine")
    with pytest.raises(StargeoError, match=r"would replace summary\.csv"):
        stargeo.sweep(*table, "seed=1,2", folder=".")
    assert sorted(path.name for path in Path().iterdir()) == ["sites.csv", "summary.csv"]


def test_folds_are_scored_as_one_set(table, no_maps):
    result = stargeo.sweep(*table, "split=kfold", "split.folds=3", folder="sweep")
    files = Path("sweep").glob("fold-*/predictions.csv")
    tested = pd.concat(map(pd.read_csv, files)).query("split == 'test'")
    assert sorted(tested.index) == list(range(400))
    error = tested["height"] - tested["prediction"]
    row = result.table.iloc[0]
    assert row["test_rmse"] == pytest.approx(np.sqrt((error**2).mean()))
    assert row["test_r2"] == pytest.approx(1 - (error**2).mean() / tested["height"].var(ddof=0))


def test_optuna_is_told_the_validation_score_whichever_its_direction(table, no_maps):
    overrides = [*table, "runner=optuna", "hydra.sweeper.n_trials=2", "model.width=range(2,40)"]
    runs = []
    for direction, sign in (("minimize", 1), ("maximize", -1)):
        result = stargeo.sweep(*overrides, f"hydra.sweeper.direction={direction}", folder="search")
        best, told = result.table.iloc[0], Path("search/optimization_results.yaml").read_text()
        assert sign * float(told.rpartition(":")[2]) == best["val_rmse"] != best["test_rmse"]
        assert f"model.width: {best['model.width']}\n" in told
        runs.append(finished("search"))
    assert runs[0] == runs[1]


def test_killed_and_started_again_it_gives_the_same_table(own_model, no_maps):
    overrides = [*own_model, "model.width=2,3"]
    Path("kill-3").touch()
    program = Path(sys.executable).with_name("star-run")
    command = [program, "-m", *overrides, "hydra.sweep.dir=broken"]
    assert subprocess.run(command, capture_output=True).returncode == -9
    assert list(finished("broken")) == ["width-2"]
    Path("kill-3").unlink()
    resumed, whole = (stargeo.sweep(*overrides, folder=name) for name in ("broken", "whole"))
    assert resumed.text == whole.text
    assert Path("broken/summary.csv").read_bytes() == Path("whole/summary.csv").read_bytes()


def test_joblib_shares_the_cores_and_outlives_a_worker(own_model, monkeypatch):
    monkeypatch.setattr(launching, "n_cores", lambda: 2)
    for name in launching.THREAD_VARIABLES:
        monkeypatch.setenv(name, "8")
    Path("kill-3").touch()
    with pytest.raises(StargeoError, match=r"1 of 2 jobs failed.*width-3: it was killed"):
        stargeo.sweep(*own_model, "model.width=2,3", "runner=joblib", folder="sweep")
    assert list(finished("sweep")) == ["width-2"]
    assert Path("threads-2").read_text() == "1"


def test_each_worker_takes_the_next_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert launching.visible_gpus() == ["2", "5"]
    claim = job.worker_number.__wrapped__
    (first, lock), (second, _kept) = claim(tmp_path), claim(tmp_path)
    lock.release()
    assert (first, second, claim(tmp_path)[0]) == (0, 1, 0)
