"""What a new user sees of star-run and star-predict."""

import re
import sys
import warnings

import pandas as pd
import pytest
import torch
from inputs.tiny import METHODS, as_classes, quick, survey

import stargeo
from stargeo.cli import predict, run
from stargeo.config.choices import flat_settings
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.inference.fitted import choose_device

FRAME = survey(60)
CSV = FRAME.to_csv(index=False)
SMALLER = {
    "sim_crops": "dataset.size=24",
    "sim_gp": "dataset.size=200",
    "sim_mobility": "dataset.rows=10 dataset.columns=10 dataset.weeks=3",
}


@pytest.fixture
def command(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(module, *words):
        monkeypatch.setattr(sys, "argv", ["star", *words])
        module.main()

    return call


def refusal(command, module, *words):
    with pytest.raises(SystemExit) as stop:
        command(module, *words)
    assert re.fullmatch("error: .+", stop.value.code)
    return stop.value.code


@pytest.mark.parametrize(
    ("content", "word", "message"),
    [
        ("", "seed=0", "my.csv is empty: export"),
        (CSV[: CSV.rindex(",") - 25], "seed=0", "my.csv .* may be cut short"),
        (CSV, "dataset.target=valeu", r"my.csv: .*\(dataset.target\): did you mean 'value'"),
        (FRAME[:2].to_csv(), "seed=0", "my.csv leaves 0 training .* give more labelled rows"),
        (FRAME.assign(value="rice").to_csv(), "seed=0", "my.csv: .* has one class"),
        (as_classes(FRAME).to_csv(), "method=gwr", "my.csv is classification: choose another"),
        (CSV, "model=lstm", "needs a time series.*use model=dnn"),
        (CSV, "split=last_period", "set dataset.time"),
        (FRAME.assign(x=1, y=1).to_csv(), "split=block", "one place.*split=random"),
    ],
    ids=lambda value: str(len(value)) if "\n" in value else value,
)
def test_star_run_refuses_in_one_line_and_leaves_nothing(command, tmp_path, content, word, message):
    (tmp_path / "my.csv").write_text(content)
    words = ["dataset=table", "dataset.path=my.csv", "dataset.target=value", word]
    assert re.search(message, refusal(command, run, *words, "hydra.run.dir=run"))
    assert not (tmp_path / "run").exists()


def test_wild_values_and_broken_files_through_both_commands(command, tmp_path, capsys):
    FRAME.to_csv("my.csv")
    words = ["dataset=table", "dataset.path=my.csv", "dataset.target=value", *quick("ridge")]
    command(run, *words, "hydra.run.dir=run")

    def predicted(first_cell, *words):
        FRAME.assign(a=[first_cell, *FRAME["a"][1:]]).to_csv("new.csv")
        command(predict, "run=run", "input=new.csv", "output=out.csv", "overwrite=true", *words)
        return pd.read_csv("out.csv")["prediction"][0]

    filled = predicted(None, "fill_gaps=true")
    assert predicted(-9999, "nodata=-9999", "fill_gaps=true") == filled
    assert predicted(-3.4e38, "fill_gaps=true") == filled < 1e3
    with pytest.raises(SystemExit, match=r"'a' holds -9999.*add nodata=-9999"):
        predicted(-9999)
    capsys.readouterr()
    with warnings.catch_warnings(action="error"):
        assert pd.isna(predicted(1e6))
    assert capsys.readouterr().out.count("far beyond training's: 1 row(s), in 'a'") == 1
    assert abs(predicted(1e6, "extrapolate=a")) > 1e3

    (tmp_path / "page.xlsx").write_text("<html>")
    for words, message in [
        ("run=run input=page.xlsx output=new_out.csv", "page.xlsx is damaged or not a .xlsx file"),
        ("run=run input=new.csv output=map.tif", "output must name a .csv file"),
        ("run=. input=new.csv output=new_out.csv", "is not a finished run"),
    ]:
        assert message in refusal(command, predict, *words.split())


@pytest.mark.parametrize("method", METHODS)
def test_a_method_alone_has_data_that_suits_it(method):
    simulator = flat_settings(stargeo.compose(f"method={method}"))["dataset"]
    config = stargeo.compose(*quick(method), *SMALLER[simulator].split())
    trial = load_and_fit(config, Log())
    assert "simulated" in trial.data.name
    assert len(set(trial.model.predict(trial.val).prediction)) > 1


def test_auto_leaves_narrow_networks_to_the_fused_kernels(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for word, device, wanted in [
        ("model.width=128", "auto", "cpu"),
        ("model.width=129", "auto", "cuda"),
        ("model._target_=mine.Network", "auto", "cuda"),
        ("model.width=8", "cuda", "cuda"),
    ]:
        assert choose_device(device, stargeo.compose(word)["model"]) == wanted
