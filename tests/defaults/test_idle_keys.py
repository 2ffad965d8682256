"""A key that has no effect is refused, and jobs that differ only in one are one job."""

import re
from pathlib import Path

import pytest
from defaults.quick_runs import RIDGE, TABLE, sites  # noqa: F401

import stargeo
from stargeo import StargeoError
from stargeo.config import CONFIG_DIR
from stargeo.config.choices import read_choice
from stargeo.config.idle import rules
from stargeo.data.table import from_frame

CLASSES = ["dataset=sim_regions", "dataset.n=300", "dataset.task=classification"]
FILE = "dataset=table dataset.target=a dataset.path="


@pytest.mark.parametrize(
    ("context", "word"),
    [
        ("method=boosting", "training.epochs=5"),
        ("method=ridge", "model=lstm"),
        ("method=gwr", "model._target_=mine.Net"),
        ("method=covid_gan", "++model.width=8"),
        ("method=star_m", "method.grid=16"),
        ("method=svann", "method.clusters=8"),
        ("method=nn_gls method.restart_rate=null", "method.restart_decay=1"),
        ("method=nn_gls method.neighbours=0", "method.refits=2"),
        ("method=gwr method.bandwidth=50", "method.widest=100"),
        (f"{FILE}a.PARQUET", "dataset.encoding=cp1252"),
        (f"{FILE}a.csv", "dataset.layer=two"),
        ("transfer=region transfer.run=a", "split.test=0.5"),
    ],
)
def test_the_config_alone_refuses(context, word):
    stargeo.compose(*context.split())
    key = re.escape(word.lstrip("+").partition("=")[0].removesuffix("._target_"))
    with pytest.raises(StargeoError, match=f"^{key}.* has no effect with"):
        stargeo.compose(*context.split(), word)


@pytest.mark.parametrize(
    "words",
    [
        "experiment=table2 method=ridge",
        "method=boosting model=dnn model.width=32 seed=3",
        "method.search=paper method.grid=16",
        "experiment=table1 method.grid=16",
    ],
)
def test_defaults_presets_and_keys_with_an_effect_pass(words):
    stargeo.compose(*words.split())


@pytest.mark.parametrize("start", [stargeo.run, stargeo.sweep])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*CLASSES, "method=star_gp", "method.covariance=matern32"], "a classification task"),
        ([*TABLE, "dataset.features=[]", "method=nn_gls", "model.width=8"], "no features"),
        (["method=ridge", "split=last_period", "split.val=0.3"], "three periods"),
        ([*TABLE, "model._target_=torch.nn.Identity", "model.depth=9"], "takes no depth"),
    ],
)
def test_the_data_refuses_before_any_fit(start, words, cause):
    with pytest.raises(StargeoError, match=f"^\\S+ has no effect with .*{cause}"):
        start(*words, folder="out")
    assert not Path("out").exists()


def test_a_frame_is_not_read_by_the_keys_of_a_file(sites):  # noqa: F811
    with pytest.raises(StargeoError, match="no effect with a frame"):
        stargeo.run(*RIDGE, "dataset.features=[a]", data=from_frame(sites, target="yield"))


def test_a_sweep_needs_a_key_in_one_job_and_runs_the_others_once():
    with pytest.raises(StargeoError, match=r"training\.epochs has no effect"):
        stargeo.sweep(*TABLE, "method=ridge,boosting", "training.epochs=30,40")
    result = stargeo.sweep(*TABLE, "method=base,ridge", "training.epochs=30,40", folder="sweep")
    rows = sorted(result.table[["method", "training.epochs"]].itertuples(index=False, name=None))
    assert rows == [("base", "30"), ("base", "40"), ("ridge", "-")]
    assert list(result.table.columns[:4]) == ["rank", "method", "training.epochs", "data"]
    assert len(list(Path("sweep").glob("*/metrics.json"))) == 3


def test_jobs_that_the_data_makes_alike_are_one_row():
    city = ["dataset=sim_mobility", "dataset.rows=8", "dataset.columns=8", "dataset.weeks=2,3"]
    words = [*city, "method=ridge", "split=last_period", "split.val=0.2,0.3"]
    table = stargeo.sweep(*words, folder="sweep").table
    assert sorted(table["dataset.weeks"] + table["split.val"]) == ["20.2", "20.3", "3-"]


def test_the_rules_name_only_keys_that_exist():
    known = set(stargeo.compose("year=2020", name="fetch")) | set(stargeo.compose())
    for path in CONFIG_DIR.glob("*/*.yaml"):
        if (group := path.parent.name) not in ("experiment", "runner"):
            known |= {group, *(f"{group}.{key}" for key in read_choice(group, path.stem))}
    for conditions, keys in rules():
        tested = {re.split("!?=", each)[0] for each in conditions if " " not in each}
        assert keys | tested <= known
