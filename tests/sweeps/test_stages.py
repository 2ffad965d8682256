"""A stage is reused exactly when fitting it again would give the same."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import stargeo
from stargeo.core.samples import Samples
from stargeo.core.space import Space
from stargeo.experiment import stages
from stargeo.methods.base import Base
from stargeo.methods.interface import Method, Scaling, Setup
from stargeo.methods.kriging.gls import GlsFit
from stargeo.storage import own_code
from stargeo.training import TrainingSettings


@dataclass
class Mean(Method):
    label = "mean"
    shift: float = 0.0

    def fit(self, train, val):
        self.value = np.array([train.target.mean() + self.shift])

    def predict(self, samples):
        raise NotImplementedError

    def state(self):
        return {"value": self.value}

    def restore(self, state):
        self.value = state["value"]


# Under pytest this module cannot be found by its name, so the class borrows one that can.
Mean.__module__ = "stargeo.tests"
SETUP = Setup(
    "regression", 1, 1, 1, Space(), Scaling(["a"], np.zeros(1), np.ones(1)),
    partial(Base, {"width": 8}), TrainingSettings(), seed=0,
)  # fmt: skip
ROWS = Samples(np.ones((4, 1), np.float32), np.zeros((4, 2)), np.arange(4, dtype=np.float32))


def is_reused(folder, setup=SETUP, train=ROWS, val=ROWS, shift=0.0):
    store, method = stages.StageStore(folder, print), Mean(setup, shift)
    store.fit_stage(method, train, val)
    assert method.value == train.target.mean() + shift
    return bool(store.reused)


@pytest.mark.parametrize(
    "change",
    [
        {"shift": 1.0},
        {"train": replace(ROWS, target=ROWS.target + 1)},
        {"train": replace(ROWS, features=ROWS.features.reshape(4, 1, 1))},
        {"train": replace(ROWS, time=np.zeros(4))},
        {"val": replace(ROWS, coords=ROWS.coords + 1)},
        {"setup": replace(SETUP, seed=1)},
        {"setup": replace(SETUP, model=partial(Base, {"width": 9}))},
        {"setup": replace(SETUP, training=TrainingSettings(device="cuda"))},
        {"setup": replace(SETUP, training=TrainingSettings(epochs=5))},
        {"setup": replace(SETUP, space=Space(geographic=True))},
        {"setup": replace(SETUP, polygons=[b"shape"])},
    ],
)
def test_any_change_means_a_new_fit(tmp_path, change):
    assert not is_reused(tmp_path)
    assert not is_reused(tmp_path, **change)
    assert is_reused(tmp_path, **change)
    assert is_reused(tmp_path)


def test_new_code_means_a_new_fit(tmp_path, monkeypatch):
    is_reused(tmp_path)
    monkeypatch.setattr(stages, "code_digest", lambda: "upgraded")
    assert not is_reused(tmp_path)


def test_a_model_that_cannot_be_identified_is_never_reused(tmp_path):
    setup = replace(SETUP, model=lambda *shape: None)
    assert [is_reused(tmp_path, setup) for _ in range(2)] == [False, False]


def test_a_full_disk_leaves_no_stage(tmp_path, monkeypatch):
    def fill_up(state, folder):
        write(state, folder)
        raise OSError("No space left on device")

    write = stages.write_state
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(stages, "write_state", fill_up)
        is_reused(tmp_path)
    assert [is_reused(tmp_path) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("name", ["model.json", "arrays.safetensors"])
def test_a_damaged_stage_is_fitted_again(tmp_path, name):
    is_reused(tmp_path)
    [file] = tmp_path.rglob(name)
    file.write_bytes(file.read_bytes()[:-3])
    assert [is_reused(tmp_path) for _ in range(2)] == [False, True]


def test_a_users_module_is_known_with_what_it_imports(here):
    def digest():
        return own_code.own_code_digest("my_net.Net")

    Path("my_net.py").write_text("def Net():\n    from my_sizes import WIDTH")
    Path("my_sizes.py").write_text("WIDTH = 3")
    before = digest()
    Path("unrelated.py").write_text("x = 1")
    assert digest() == before
    Path("my_sizes.py").write_text("WIDTH = 4")
    assert digest() != before


def results(run):
    record = json.loads((run.folder / "run.json").read_text())
    tables = {file.name: file.read_bytes() for file in run.folder.glob("*.csv")}
    return run.metrics | {"seconds": None}, record["learning_curves"], tables


def reused(run):
    return json.loads((run.folder / "run.json").read_text())["stages_reused"]


def test_shared_stages_give_the_results_of_a_separate_run(table, no_maps):
    star = [*table, "method.max_depth=1"]
    stargeo.run(*table, folder="base", stages="kept")
    assert reused(stargeo.run(*star, "method=star_h", folder="h", stages="kept")) == ["base"]
    shared = stargeo.run(*star, "method=star_m", folder="m", stages="kept")
    assert reused(shared) == ["STAR-H"]
    assert results(shared) == results(stargeo.run(*star, "method=star_m", folder="alone"))


def test_an_interrupted_run_goes_on_to_the_same_result(table, no_maps, monkeypatch):
    def interrupt(*arguments, **_keys):
        raise KeyboardInterrupt

    overrides = [*table, "method=nn_gls"]
    for owner, step in ((GlsFit, "finish"), (stargeo.runner, "evaluate")):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, step, interrupt)
            stargeo.run(*overrides, folder="broken")
        assert [path.name for path in Path("broken").iterdir()] == [".stages"]
    resumed = stargeo.run(*overrides, folder="broken")
    assert reused(resumed) == ["NN-GLS"]
    assert results(resumed) == results(stargeo.run(*overrides, folder="whole"))
    assert not Path("broken/.stages").exists()


def test_resume_skips_only_an_unchanged_run(table, no_maps):
    first = stargeo.run(*table, folder="run", resume=True)
    again = stargeo.run(*table, "overwrite=true", folder="run", resume=True)
    assert (first.skipped, again.skipped, again.metrics) == (False, True, first.metrics)
    with pytest.raises(stargeo.StargeoError, match="overwrite=true"):
        stargeo.run(*table, "seed=1", folder="run", resume=True)
    Path("sites.csv").write_text(Path("sites.csv").read_text().replace(",100", ",200"))
    assert not stargeo.run(*table, "overwrite=true", folder="run", resume=True).skipped
