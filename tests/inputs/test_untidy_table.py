"""One table with many awkward traits, through every method."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from inputs.tiny import GP_METHODS, METHODS, fit, quick, survey
from pyproj import Transformer

import stargeo
from stargeo import StargeoError

ROLES = {"coords": ["lon", "lat"], "crs": "EPSG:4326", "time": "week"}


def awkward():
    """Across the date line at 78 degrees north, with gaps, text, and 30 rows at one site."""
    frame = survey(120).round(4)
    frame.loc[90:, ["x", "y"]] = 400.0
    frame["lon"] = ((frame.pop("x") / 500 + 179 + 180) % 360 - 180).round(6)
    frame["lat"] = (78 + frame.pop("y") / 2000).round(6)
    frame["value"] = (frame["value"] * 1e6 + 5e7).round(1)
    frame = frame.assign(constant=7.5, twice_a=2 * frame["a"], local=(frame["lon"] > 0) * 1.5)
    frame["soil"] = np.array(["clay", "sand", "peat"])[frame.index % 3]
    frame["week"] = np.array(["2020-03-02", "2020-03-09"])[frame.index % 2]
    frame.loc[[3, 4], "b"], frame.loc[5, "soil"] = np.nan, None
    frame.loc[6, ["value", "soil"]] = np.nan, "loam"  # unlabelled, so training never sees it
    frame.loc[[7, 8], "lat"] = np.nan
    return frame


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each method's run on the table as a German spreadsheet saves it."""
    folder = tmp_path_factory.mktemp("relevés = 2020")
    lines = awkward().rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False).split()
    text = "\r\n".join(["Survey of 2020", "", *lines[:40], ";" * 9, "", *lines[40:], ""])
    (folder / "my survey.csv").write_text(text, encoding="utf-8-sig")
    words = ["dataset=table", f"dataset.path='{folder / 'my survey.csv'}'", "dataset.target=value"]
    words += ["dataset.task=regression", "dataset.crs=EPSG:4326", "dataset.time=week"]
    words += ["split=random", "fill_gaps=true"]
    return {name: stargeo.run(*words, *quick(name), folder=folder / name) for name in METHODS}


def written(run):
    return pd.read_csv(run.folder / "predictions.csv")


@pytest.mark.parametrize("method", METHODS)
def test_it_fits_as_the_clean_table_and_every_repair_is_counted(runs, method):
    clean = stargeo.predict(fit(method, awkward(), **ROLES).model, awkward(), fill_gaps=True)
    table = written(runs[method])
    np.testing.assert_allclose(table["prediction"], clean["prediction"], rtol=1e-9)
    assert table.index[table["prediction"].isna()].tolist() == [7, 8]
    assert table["prediction"].median() == pytest.approx(5e7, abs=3e6)
    if method in GP_METHODS:
        assert table["sd"].drop([7, 8]).between(1e4, 1e7).all()
    record = json.loads((runs[method].folder / "run.json").read_text())
    assert record["rows_left_out"] == {"empty target": 1, "empty coordinates": 2}
    assert record["empty_cells"] == {"B": 2, "SOIL": 1}
    assert record["unseen_categories"] == {"SOIL": 1}


@pytest.mark.parametrize("method", METHODS)
def test_prediction_takes_any_order_extra_columns_and_another_crs(runs, method):
    new = awkward().drop(columns=["value", "week"]).sample(frac=0.5, random_state=0)
    to_polar = Transformer.from_crs(4326, 3413, always_xy=True)
    new["east"], new["north"] = to_polar.transform(new.pop("lon"), new.pop("lat"))
    new = new.assign(prediction="mine").iloc[:, ::-1]
    table = stargeo.predict(runs[method].folder, new, crs="EPSG:3413", coords=["east", "north"])
    assert list(table)[: new.shape[1]] == ["prediction_input", *list(new)[1:]]
    np.testing.assert_array_equal(table["a"], new["a"])
    wanted = written(runs[method])["prediction"][new.index]
    np.testing.assert_allclose(table["prediction"], wanted, atol=20)  # of a spread of millions
    with pytest.raises(StargeoError, match=r"lacks 1 of the run's 6 features, 'B'"):
        stargeo.predict(runs[method].folder, awkward().drop(columns="b"))


def test_star_predict_in_a_new_process_gives_the_same(runs, tmp_path):
    awkward().drop(columns="value").to_csv(tmp_path / "new.csv", index=False)
    script = """if True:
        import sys
        from stargeo.cli.predict import main
        for index, run in enumerate(sys.argv[1:]):
            sys.argv[1:] = [f"run='{run}'", "input=new.csv", f"output={index}.csv"]
            sys.argv.append("fill_gaps=true")
            main()
    """
    command = [sys.executable, "-c", script, *(run.folder for run in runs.values())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "latitude 78" in done.stdout
    assert "unseen categories, filled from training rows: 1" in done.stdout
    for index, run in enumerate(runs.values()):
        again = pd.read_csv(tmp_path / f"{index}.csv")
        np.testing.assert_array_equal(again["prediction"], written(run)["prediction"])
