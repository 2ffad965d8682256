"""Runs saved by scripts/make_saved_runs.py. Every later release must open them as they are."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rasters import read_raster

import stargeo
from stargeo.config import CONFIG_DIR
from stargeo.storage.state_files import FORMAT

HOME = Path(__file__).parent
RUNS = sorted(HOME.glob("format_*/*/"))
POINTS = ["dataset=sim_gp", "dataset.size=200", "method=base", "training.epochs=1"]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(HOME / "format_1" / "base", tmp_path / "run")


def edit(run, change):
    path = run / "model" / "model.json"
    change(saved := json.loads(path.read_text()))
    path.write_text(json.dumps(saved))


def openers(run):
    """Return each way in which a saved run's model is opened."""
    adapt = [*POINTS, "dataset.seed=1", "transfer=region", f"transfer.run={run}"]
    return [
        lambda: stargeo.load(run),
        lambda: stargeo.predict(run, run / "input.csv"),
        lambda: stargeo.run(*adapt, folder=run.with_name("adapted")),
    ]


def test_no_method_lacks_a_saved_run():
    models = HOME.glob(f"format_{FORMAT}/*/model/model.json")
    saved = {json.loads(path.read_text())["recipe"]["method"]["_name_"] for path in models}
    names = [path.stem for path in (CONFIG_DIR / "method").glob("*.yaml")]
    assert saved >= set(names)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_it_predicts_as_it_did(run, tmp_path):
    if (run / "input.tif").exists():
        output = stargeo.predict(run, run / "input.tif", tmp_path / "map.tif")
        np.testing.assert_array_equal(read_raster(output), read_raster(run / "expected.tif"))
        percent = read_raster(tmp_path / "map_confidence.tif").astype(int)
        np.testing.assert_allclose(percent, read_raster(run / "expected_confidence.tif"), atol=1)
        return
    expected = pd.read_csv(run / "expected.csv")
    predicted = stargeo.predict(run, run / "input.csv")[list(expected)].astype(float)
    # Another CPU sums in another order.
    assert ((predicted - expected).abs() <= 1e-4 * expected.abs().max() + 1e-6).all(axis=None)


def test_opening_unpickles_nothing(monkeypatch):
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("a pickle was read"))
    for run in RUNS:
        assert {path.name for path in run.glob("model/*")} == {"model.json", "arrays.safetensors"}
        stargeo.load(run)


@pytest.mark.parametrize("section", ["model", "method", "dataset"])
def test_a_target_that_the_user_did_not_name_is_not_imported(copy, monkeypatch, section):
    (copy / "stranger.py").write_text("def Thing(): pass")
    monkeypatch.syspath_prepend(copy)
    edit(copy, lambda saved: saved["recipe"][section].update(_target_="stranger.Thing"))
    for open_run in openers(copy):
        if section == "dataset":  # It is not needed.
            open_run()
            continue
        with pytest.raises(stargeo.StargeoError, match=r"add trust=stranger\.Thing"):
            open_run()
    assert "stranger" not in sys.modules


def test_a_newer_format_is_refused(copy):
    edit(copy, lambda saved: saved.update(format=FORMAT + 1))
    compare = lambda: stargeo.compare(copy, output=str(copy.with_name("table")))  # noqa: E731
    for open_run in [*openers(copy), compare]:
        with pytest.raises(stargeo.StargeoError, match=f"format {FORMAT + 1}.*upgrade stargeo"):
            open_run()


DAMAGES = {
    "empty": lambda held: b"",
    "cut short": lambda held: held[:-9],
    "of another kind": lambda held: pickle.dumps(list(range(999))),
    "a list": lambda held: b"[]",
    "one digit": lambda held: (
        held.replace(b'"target_scale": ', b'"target_scale": 1', 1)[:-1] + b" "
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["model.json", "arrays.safetensors"])
def test_a_damaged_file_is_refused_in_one_line(copy, name, damage):
    path = copy / "model" / name
    path.write_bytes(DAMAGES[damage](path.read_bytes()))
    for open_run in openers(copy):
        with pytest.raises(stargeo.StargeoError, match=r"^.*model is damaged.{0,300}$"):
            open_run()


def test_a_missing_file_is_refused(copy):
    (copy / "model" / "arrays.safetensors").unlink()
    with pytest.raises(stargeo.StargeoError, match=r"damaged.*arrays\.safetensors"):
        stargeo.load(copy)


def test_hiding_a_path_or_changing_line_endings_is_no_damage(copy):
    expected = stargeo.predict(copy, copy / "input.csv")
    path = copy / "model" / "model.json"
    edit(copy, lambda saved: saved["recipe"]["dataset"].update(path="hidden"))
    path.write_bytes(path.read_bytes().replace(b", ", b",\r\n"))
    pd.testing.assert_frame_equal(stargeo.predict(copy, copy / "input.csv"), expected)
