"""Notes and failures reach the user, whichever way a run was started."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from defaults.quick_runs import RIDGE, sites  # noqa: F401

import stargeo
from stargeo import StargeoError, StargeoWarning, runner
from stargeo.cli import run as star_run
from stargeo.methods.ridge import Ridge


@pytest.fixture
def gaps(sites):  # noqa: F811
    """A second table, in which 7 rows have no target."""
    sites.loc[:6, "yield"] = np.nan
    sites.to_csv("gaps.csv", index=False)


def heard(call, *words, **options):
    with warnings.catch_warnings(record=True, action="always", category=StargeoWarning) as caught:
        call(*words, **options)
    ours = [each for each in caught if each.category is StargeoWarning]
    assert {each.filename for each in ours} <= {__file__}
    return [str(each.message) for each in ours]


def test_a_clean_run_warns_of_nothing():
    assert heard(stargeo.run, *RIDGE, folder="table") == []
    assert heard(stargeo.run, *RIDGE, "split=kfold", "split.fold=1", folder="fold") == []


def test_a_run_warns_once_of_each_note_and_again_when_resumed(gaps, monkeypatch, capsys):
    def add_note(outcome, folder):
        outcome.trial.data.notes["late"] = "found after the fit"

    monkeypatch.setattr(runner, "write_result_maps", add_note)
    words = [*RIDGE, "dataset.path=gaps.csv"]
    left_out, late = notes = heard(stargeo.run, *words, folder="run")
    assert (left_out[:8], left_out[-3:], late) == ("left out", ": 7", "late: found after the fit")
    assert heard(stargeo.run, *words, folder="run", resume=True) == notes
    for flags in (["hydra.run.dir=one"], ["-m", "seed=1,2", "hydra.sweep.dir=many"]):
        monkeypatch.setattr(sys, "argv", ["star-run", *words, *flags])
        assert heard(star_run.main) == []
        printed = capsys.readouterr().out
        assert [printed.count(text) for text in (*notes, "features:")] == [1, 1, 1]


def test_a_sweep_shows_the_notes_of_later_and_of_finished_jobs(gaps):
    words = [*RIDGE, "dataset.path=sites.csv,gaps.csv", "seed=1,2"]
    [note] = heard(stargeo.sweep, *words, folder="sweep")
    assert note.endswith(": 7 (path-gaps.csv_seed-1, path-gaps.csv_seed-2)")
    assert heard(stargeo.sweep, *words, folder="sweep") == [note]
    assert heard(stargeo.compare, "sweep", output="compared") == [note]
    for file in ("sweep/summary.md", "sweep/report.html", "compared/summary.md"):
        assert Path(file).read_text().replace("\\", "").count(note) == 1


@pytest.mark.parametrize(
    ("repeats", "alphas"), [("seed=1,2", "1,2"), ("split=kfold split.folds=2", "1")]
)
def test_a_row_with_a_failed_job_has_no_scores_and_no_rank(monkeypatch, repeats, alphas):
    def fail_first(*arguments):
        monkeypatch.setattr(Ridge, "fit", fit)
        raise StargeoError("no better than a constant")

    fit, words = Ridge.fit, [*RIDGE, f"method.alpha={alphas}", *repeats.split()]
    monkeypatch.setattr(Ridge, "fit", fail_first)
    with pytest.raises(StargeoError, match="jobs failed"):
        stargeo.sweep(*words, folder="sweep")
    result = stargeo.compare("sweep", output="compared")
    assert result.text == Path("sweep/summary.md").read_text()
    assert result.table.iloc[-1]["failed jobs"] == 1
    assert result.table.filter(regex="^(rank|val_|test_|diff)").iloc[-1].isna().all()
    assert result.differences.empty
    if alphas == "1,2":
        mended = stargeo.sweep(*words, folder="sweep").table
        assert (mended["rank"].tolist(), "failed jobs" in mended) == ([1, 2], False)
