"""Users' own data gets `auto`, unless anything else has a say in the method."""

from pathlib import Path

import pytest
from defaults.quick_runs import TABLE, sites  # noqa: F401

import stargeo
from stargeo import StargeoError, runner
from stargeo.config import Composer
from stargeo.data.table import from_frame

CHOOSES_TABLE = "# @package _global_\ndefaults:\n  - override /dataset: table\n"
EXPERIMENTS = {
    "plain": CHOOSES_TABLE,
    "chooses": CHOOSES_TABLE + "  - override /method: ridge\n",
    "adjusts": CHOOSES_TABLE + "method:\n  max_depth: 2\n",
    "sweeps": CHOOSES_TABLE + "hydra:\n  sweeper:\n    params:\n      method: base,ridge\n",
}


@pytest.mark.parametrize(
    ("typed", "method"),
    [
        ("dataset=table", "auto"),
        ("dataset=raster", "auto"),
        ("dataset=sentinel2_cdl", "auto"),
        ("dataset=table method.budget=5", "auto"),
        ("dataset=sim_gp", "star_h"),
        ("dataset=table method=ridge", "ridge"),
        ("dataset=table transfer=region transfer.run=a", "star_h"),
        ("experiment=table1", "star_m"),
        ("experiment=plain", "auto"),
        ("experiment=plain dataset=sim_gp", "star_h"),
        ("experiment=chooses", "ridge"),
        ("experiment=adjusts", "star_h"),
        ("experiment=sweeps", "star_h"),
    ],
)
def test_the_method_that_is_chosen(typed, method):
    Path("mine/experiment").mkdir(parents=True)
    for name, text in EXPERIMENTS.items():
        Path(f"mine/experiment/{name}.yaml").write_text(text)
    composer = Composer(user_dir="mine")
    assert composer.compose(composer.complete(typed.split())).hydra.runtime.choices.method == method


def test_a_frame_gets_auto(sites, monkeypatch):  # noqa: F811
    def execute(config, *arguments):
        raise InterruptedError(config["method"]["_target_"])

    monkeypatch.setattr(runner, "execute", execute)
    for overrides, name in [([], "Auto"), (["method=nn_gls"], "NnGls")]:
        with pytest.raises(InterruptedError, match=name):
            stargeo.run(*overrides, data=from_frame(sites, target="yield"))


def test_a_key_of_star_h_asks_for_its_method():
    with pytest.raises(StargeoError, match=r"^method\.max_depth .* add method=star_h$"):
        stargeo.compose(*TABLE, "method.max_depth=2")
