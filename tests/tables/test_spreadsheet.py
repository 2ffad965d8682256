"""What we write reads back the same, and never runs as a formula."""

import csv

import numpy as np
import pandas as pd

from stargeo.data.table.loader import load
from stargeo.formats import spreadsheet
from stargeo.formats.spreadsheet import write_csv


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", "\t=2", " =3"]
    harmless = ["-5", "-1.5e-3", "+2,5", "007", 'say "é",\nplease', "a;=1", "<script>"]
    write_csv(pd.DataFrame({"=name": formulas + harmless, "n": -2.5}), tmp_path / "out.csv")
    names, numbers = zip(*rows_of(tmp_path / "out.csv"), strict=True)
    assert list(names) == ["'=name", *("'" + text for text in formulas), *harmless]
    assert set(numbers[1:]) == {"-2.5"}


def test_values_survive_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheet, "CELLS_AT_ONCE", 30)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "real": random.standard_normal(50) * 10.0 ** random.integers(-30, 30, 50),
            "whole": pd.array([2**62 + 1, None] * 25, "Int64"),
            "flag": [True, False] * 25,
            "word": pd.array(["a", None] * 25, "str"),
        }
    )
    write_csv(frame, tmp_path / "out.csv")
    back = pd.read_csv(tmp_path / "out.csv", dtype={"whole": "Int64"})
    pd.testing.assert_frame_equal(back, frame, atol=0)
    assert [float(row[0]) for row in rows_of(tmp_path / "out.csv")[1:]] == frame.real.tolist()


def test_the_inputs_own_cells_are_written_as_they_were_typed(tmp_path):
    text = "id,x,y,z\n007,1.50,2,0.5\n12345678901234567890,-3,4e0,NA\n"
    (tmp_path / "in.csv").write_text(text)
    write_csv(load(tmp_path / "in.csv", "z").frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text
