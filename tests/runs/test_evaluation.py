"""`evaluate` hands predictions to a sink, and changes nothing. The data is simulated."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rasters import write_raster

import stargeo
from stargeo.data.splits.roles import Role
from stargeo.data.table import from_frame
from stargeo.experiment.evaluation import evaluate
from stargeo.experiment.trial import Log, load_and_fit


def table_trial(folder, gaps):
    x, y, a, b, noise = np.random.default_rng(0).uniform(0, 900, (5, 200))
    a[gaps] = np.nan
    frame = pd.DataFrame({"x": x, "y": y, "a": a, "b": b, "value": b + noise})
    data = from_frame(frame, target="value", task="regression")
    return load_and_fit(stargeo.compose("method=ridge", "split=random"), Log(), data)


def scene_trial(folder, gaps):
    a, b, noise = np.random.default_rng(0).normal(50, 5, (3, 4, 600)).astype(np.float32)
    a.flat[gaps] = np.nan
    keys = {"features": np.stack([a, b]), "labels": b + noise}
    files = [f"dataset.{k}={write_raster(folder / f'{k}.tif', v)}" for k, v in keys.items()]
    overrides = ["method=ridge", "split=random", "dataset=raster", "dataset.task=regression"]
    return load_and_fit(stargeo.compose(*overrides, *files), Log())


@pytest.mark.parametrize("make_trial", [table_trial, scene_trial])
def test_evaluating_writes_no_file_and_leaves_the_trial_alone(make_trial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tested = make_trial(tmp_path, []).rows(Role.TEST)
    trial = make_trial(tmp_path, tested[:3])
    files, roles, notes = set(tmp_path.rglob("*")), trial.roles.copy(), deepcopy(trial.data.notes)
    tables, windows = [], []
    sink = SimpleNamespace(write_table=tables.append, write_window=lambda w, _: windows.append(w))
    outcome = evaluate(trial, sink)
    assert set(tmp_path.rglob("*")) == files
    np.testing.assert_array_equal(trial.roles, roles)
    assert trial.data.notes == notes
    np.testing.assert_array_equal(outcome.rows(Role.TEST), tested[3:])
    assert outcome.notes["test rows that have no prediction, and so no score"] == "3"
    if make_trial is table_trial:
        assert list(tables[0].split[tested[:4]]) == ["unused"] * 3 + ["test"]
    else:
        assert [window.col_off for window in windows] == [0, 256, 512]
