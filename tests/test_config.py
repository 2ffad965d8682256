"""Every config composes, and a mistake is one line that comes before any work."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from scripts import config_reference
from stargeo import StargeoError, compose
from stargeo.cli import compare, run
from stargeo.config import CONFIG_DIR

CHOICES = sorted(f"{path.parent.name}={path.stem}" for path in CONFIG_DIR.glob("*/*.yaml"))


@pytest.fixture
def star_run(tmp_path, monkeypatch, capsys):
    """Call the command in an empty folder, and return what it printed or its error."""
    monkeypatch.chdir(tmp_path)

    def call(*words, command=run):
        monkeypatch.setattr(sys, "argv", ["star-run", *words])
        try:
            command.main()
        except SystemExit as stop:
            return capsys.readouterr().err + str(stop.code)
        return capsys.readouterr().out

    return call


@pytest.mark.parametrize("choice", CHOICES)
def test_every_config_composes(choice):
    group = choice.partition("=")[0]
    file = OmegaConf.to_container(OmegaConf.load(CONFIG_DIR / f"{choice.replace('=', '/')}.yaml"))
    required = [f"{group}.{key}=x" for key, value in file.items() if value == "???"]
    config = compose(choice, *required, *["split.fold=1"] * ("fold" in file))
    assert config.get(group, {}).get("_target_") == file.get("_target_")
    assert "_allowed_" not in str(config)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model.widht=3", "did you mean 'model.width'"),
        ("+model.widht=3", "did you mean 'model.width'"),
        ("++seeed=3", "did you mean 'seed'"),
        ("methd=base", "did you mean 'method'"),
        ("method=star", "no method named star: did you mean 'star_"),
        ("method=base method.alpha=0.1", "no setting method.alpha"),
        ("model.width=0", "model.width must be a whole number in [1, 4096], not 0"),
        ("model.width=2.5", "whole number"),
        ("model.width=true", "whole number"),
        ("training.learning_rate=nan", "training.learning_rate must be"),
        ("device=gpu", "device cannot be 'gpu'"),
        ("split.val=0.5 split.test=0.5", "no rows to train on"),
        ("split=kfold split.fold=6", "split.folds is only 5"),
        ("dataset=table", "dataset.path is required"),
        ("~model.width", "model.width is required"),
        ("~model", "choose one with model=NAME"),
        ("model=3", "must be a string"),
        ("seed=${nothing}", "seed"),
        ("seed=1,2", "add -m"),
        ("dataset.path=my data.csv", "Quote a value with spaces"),
        ("dataset.coords=[x,y", "quote each text"),
        ("-m seed=1,2,3 method=base,star_h model.width=8,0,16", "model.width must be"),
        ("-m method=star_h,base method.alpha=0.1", "no setting method.alpha"),
        ("-m split.val=0.1,0.6 split.test=0.1,0.5", "no rows to train on"),
        ("-m seed=interval(1,5)", "runner=optuna"),
        ("-m seed=range(200) split.seed=range(200)", "over 10,000 jobs"),
        ("-m runner=optuna model.width=range(0,9)", "model.width must be"),
        ("-m runner=optuna split.seed=1,2", "changes the validation rows"),
        ("-m runner=optuna", "nothing to search"),
        ("-m hydra/launcher=jobib", "did you mean 'joblib'"),
        ("--bogus", "unrecognized arguments: --bogus"),
        ("--cfg jobs", "invalid choice"),
        ("--cfg job model.widht=3", "did you mean"),
        ("--cfg job -p modle", "did you mean 'model'"),
        ("--info defaults method=nope", "no method named nope"),
        ("--resolve", "--cfg job"),
        ("--config-dir nowhere", "nowhere is not a folder"),
        ("--config-name nothing", "no config named nothing"),
        ("-sc install=csh", "csh"),
        ("--experimental-rerun config.pickle", "not from a pickle"),
        ("dataset=table dataset.path=gone.csv dataset.target=y", "gone.csv"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(star_run, words, message):
    error = star_run(*words.split())
    assert re.fullmatch("error: .*", error)
    assert message in error
    assert not any(Path().iterdir())


@pytest.mark.parametrize("words", [["+model.widht=3"], ["-m", "seed=1,2", "model.width=8,0"]])
def test_a_refusal_does_not_wait_for_torch(tmp_path, words):
    script = "import sys; sys.modules.update(torch=None, pandas=None); "
    script += "from stargeo.cli.run import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True)
    assert done.returncode == 1
    assert re.fullmatch(rb"error: [^\n]*model\.width[^\n]*\n", done.stderr)


@pytest.mark.parametrize("text", ["a b.csv", "a=b/é (1).csv", "it's.csv", "007", "1e3", "C:\\a\\b"])
def test_text_arrives_as_it_was_typed(text):
    config = compose("dataset=table", f"dataset.path={text}", f"dataset.target={text}")
    assert config["dataset"]["path"] == config["dataset"]["target"] == text


def test_a_list_with_accents_needs_no_quotes():
    config = compose("dataset=table", "dataset.path=a", "dataset.target=b", "dataset.coords=[é, y]")
    assert config["dataset"]["coords"] == ["é", "y"]


def test_one_run_of_the_api_is_one_fold():
    with pytest.raises(StargeoError, match=r"stargeo\.sweep"):
        compose("split=kfold")


def test_flags_see_the_data_set_that_suits_the_method(star_run):
    assert "simulated.gp" in star_run("method=nn_gls", "--cfg", "job", "-p", "dataset._target_")
    assert "simulated.gp" in star_run("-m", "method=base,nn_gls", "-c", "job", "seed=1,2")
    assert "dataset/sim_gp" in star_run("--info", "defaults", "method=nn_gls")
    assert "_allowed_" not in star_run("--cfg", "job")


def test_a_users_own_configs(star_run):
    Path("mine/experiment").mkdir(parents=True)
    mine = Path("mine/experiment/krige.yaml")
    mine.write_text("# @package _global_\ndefaults:\n  - override /method: nn_gls\nseed: 7\n")
    shown = OmegaConf.create(star_run("-cd", "mine", "+experiment=krige", "-c", "job"))
    assert (shown.seed, "simulated.gp" in shown.dataset._target_) == (7, True)
    mine.write_text("seed: [7")
    assert re.fullmatch(r"error: .*krige\.yaml.*", star_run("-cd", "mine", "experiment=krige"))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("method=star_h", ["method=star_h"]),
        ("model.w", ["model.width="]),
        ("model._", ["model._target_="]),
        ("method=nn_gls dataset.nug", ["dataset.nugget="]),
        ("-m method=base,nn", ["method=base,nn_gls"]),
        ("--bogus method=nope model.w", []),
    ],
)
def test_completion(star_run, monkeypatch, line, offered):
    monkeypatch.setenv("COMP_LINE", f"star-run {line}")
    assert star_run("-sc", "query=bash").split() == offered


def test_the_guide_fits_a_screen_and_its_examples_compose(star_run):
    lines = star_run("--help").splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    examples = [line.partition("#")[0].split()[1:] for line in lines if line.startswith("  star-")]
    assert len(examples) >= 5
    for words in examples:
        assert "_target_" in star_run(*words, "--cfg", "job")


def test_star_compare_refuses_in_one_line(star_run):
    assert "did you mean 'output'" in star_run(".", "ouput=x", command=compare)
    assert "nowhere is not a folder" in star_run("nowhere", command=compare)
    assert not any(Path().iterdir())


def test_the_reference_is_current():
    written = config_reference.PAGE.read_text(encoding="utf-8")
    assert written == config_reference.page(), "run python -m scripts.config_reference"
