"""What every run promises: its files, and a saved model that is safe to open."""

import json

import numpy as np
import pandas as pd
import pytest

import stargeo

SMALL = "model.depth=2 model.width=12 training.epochs=6"
POINTS = f"dataset=sim_regions dataset.n=1200 dataset.correlated=1 {SMALL}"


def test_a_star_m_run_has_its_files_and_three_columns(tmp_path):
    run = stargeo.run(*f"method=star_m model=lstm dataset.size=48 {SMALL}".split(), folder=tmp_path)
    wanted = "metrics.json metrics.csv metrics.md partitions.gpkg partitions.tif partitions.png"
    wanted += " splits.csv predictions.tif split.tif run.json model"
    assert set(wanted.split()) <= {path.name for path in tmp_path.iterdir()}
    table = pd.read_csv(tmp_path / "metrics.csv", index_col="class")
    assert list(table)[:4] == ["base", "STAR-H", "STAR-M", "support"]
    assert table.loc["F1, weighted mean", "STAR-M"] == pytest.approx(
        run.metrics["test"]["f1_weighted"]
    )
    assert set(run.metrics["seconds"]) == {"load", "fit", "predict", "write"}
    assert "simulated" in run.table


def test_no_test_rows_is_allowed(tmp_path):
    run = stargeo.run(*POINTS.split(), "split.test=0", folder=tmp_path)
    assert run.metrics["test"] == {}
    assert "validation rows" in run.table


def test_opening_a_run_imports_nothing_that_the_user_did_not_name(tmp_path):
    own = "star.own_models.chain"
    overrides = ["dataset=sim_regions", "dataset.n=1200", "method=base", f"model._target_={own}"]
    run = stargeo.run(*overrides, folder=tmp_path)
    with pytest.raises(stargeo.StargeoError, match=f"add trust={own}"):
        stargeo.load(tmp_path)
    val = run.outcome.trial.val
    reloaded = stargeo.load(tmp_path, trust=own).predict(val)
    np.testing.assert_array_equal(reloaded.prediction, run.model.predict(val).prediction)
    path = tmp_path / "model" / "model.json"
    saved = json.loads(path.read_text())
    for target in ("this.s", "stargeo.methods.base.dataclass"):
        saved["recipe"]["method"]["_target_"] = target
        path.write_text(json.dumps(saved))
        with pytest.raises(stargeo.StargeoError, match=f"needs {target}"):
            stargeo.load(tmp_path, trust=own)
    path.write_text(json.dumps(saved | {"format": 99}))
    with pytest.raises(stargeo.StargeoError, match=r"format 99.*upgrade"):
        stargeo.load(tmp_path)
