"""A new table's numbers, dates and codes mean what they meant in training."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import stargeo
from stargeo import StargeoError
from stargeo.data.layout import TableLayout
from stargeo.data.table import from_frame
from stargeo.data.table.new_table import read_for_prediction


def table(**columns):
    return pd.DataFrame({"x": "1", "y": "2", **columns})


def predicted(old, new, **settings):
    """Return the values of `a` in the new table, as a run on the old one reads them."""
    data = from_frame(table(**old), target="z", features=["a"], **settings)
    layout = TableLayout(**json.loads(json.dumps(asdict(data.layout))))
    return read_for_prediction(table(**new), layout, data.space).features["a"].tolist()


def test_a_saved_run_remembers_the_comma_that_only_its_target_showed(tmp_path):
    rain = np.random.default_rng(0).integers(1000, 3000, 60)
    frame = pd.DataFrame({"x": range(60), "y": rain % 7, "rain": [f"{r / 1000:.3f}" for r in rain]})
    value = (rain / 100 + np.random.default_rng(1).normal(0, 1, 60)).round(2)
    frame.assign(z=value).to_csv(tmp_path / "old.csv", sep=";", decimal=",", index=False)
    frame.to_csv(tmp_path / "new.csv", sep=";", index=False)
    words = ["dataset=table", f"dataset.path={tmp_path}/old.csv", "dataset.target=z"]
    run = stargeo.run(*words, "method=ridge", folder=tmp_path / "run")
    new = stargeo.predict(run.folder, tmp_path / "new.csv")
    np.testing.assert_allclose(new["prediction"], rain / 100, atol=1)


GERMAN = {"a": ["1.221", "2.500"], "z": ["0,5", "1,5"]}
ENGLISH = {"a": ["1,221", "2,500"], "z": ["0.5", "1.5"]}


@pytest.mark.parametrize("settings", [{}, {"decimal": "comma"}])
def test_a_new_table_that_shows_its_own_mark_is_read_by_it(settings):
    for new, values in [
        ({"a": ["1.221", "950"]}, [1221, 950]),
        ({"a": ["1,221", "950"]}, [1.221, 950]),
        ({"a": ["1221.5", "1.221"]}, [1221.5, 1.221]),
        ({"a": ["1.221", "950"], "x": "0.25"}, [1.221, 950]),
        ({"a": [1.221, 950]}, [1.221, 950]),
    ]:
        assert predicted(GERMAN, new, **settings) == values
    with pytest.raises(StargeoError, match="decimals or thousands"):
        predicted(GERMAN, {"a": ["1.221"], "x": "0.25", "y": "0,25"}, **settings)


def test_thousands_commas_are_remembered_too():
    assert predicted(ENGLISH, {"a": ["1,221"]}) == [1221]
    assert predicted(ENGLISH, {"a": ["1,221"], "x": "0,25"}) == [1.221]


def test_a_table_with_both_marks_needs_the_key_and_then_keeps_to_it():
    mixed = GERMAN | {"x": "36.1234"}
    with pytest.raises(StargeoError, match=r"'a'.*dataset\.decimal"):
        from_frame(table(**mixed), target="z")
    assert predicted(mixed, {"a": ["1.221"], "x": "36.1234"}, decimal="comma") == [1221]


def test_a_mark_counts_wherever_the_table_shows_it():
    late = table(a="1.221", z=["3"] * 500 + ["3,5"])
    assert from_frame(late, target="z", task="regression").features["a"][0] == 1221
    with pytest.raises(StargeoError, match=r"dataset\.decimal"):
        from_frame(table(a=["950", "1.221"], z=["3", "4"]), target="z", task="regression")


@pytest.mark.parametrize(("seen", "day"), [("14/03/2020", "2020-03-02"), ("3/14/20", "2020-02-03")])
def test_the_order_of_day_and_month_is_remembered(seen, day):
    def days(*dates):
        return np.array(dates, "datetime64[D]").astype(int).tolist()

    old = {"a": [seen, "01/01/2020"], "z": [0.5, 1.5]}
    assert predicted(old, {"a": ["02/03/2020"]}) == days(day)
    assert predicted(old, {"a": ["02/03/2020", "02/13/2020"]}) == days("2020-02-03", "2020-02-13")
    assert predicted(old, {"a": ["2020-05-04"]}) == days("2020-05-04")
    with pytest.raises(StargeoError, match="day or the month first"):
        predicted(old | {"a": ["2020-03-14", "2020-01-01"]}, {"a": ["02/03/2020"]})


def test_codes_match_with_or_without_their_zeros_and_capitals():
    z = [0.5, 1.5, 2.5]
    assert predicted({"a": ["007", "012", "130"], "z": z}, {"a": [7, 130.0, 8]}) == [
        "007", "130", "8",
    ]  # fmt: skip
    assert predicted({"a": [7, 12, 9], "z": z}, {"a": ["007"]}, categorical="a") == ["7"]
    new = {"a": ["CLAY", "aa", "AA"]}
    assert predicted({"a": ["clay", "Aa", "AA"], "z": z}, new) == ["clay", "aa", "AA"]
