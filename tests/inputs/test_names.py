"""Names of classes, columns and files stay text in every output."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from inputs.tiny import quick, survey
from matplotlib.image import imread

import stargeo
from stargeo.reporting.maps import shortened

LONG = "Bodenfeuchte " * 25
NAMES = ["<script>x()</script>", "=1+1", r"$\nothing{$", "水稻 🌾", "قمح", f"{LONG}1", f"{LONG}2"]


@pytest.mark.parametrize("method", ["star_m", "star_gp", "gwr"])
def test_in_every_file_of_a_run(method, tmp_path):
    frame = survey(84).rename(columns={"a": "=2+2", "b": r"$\bad{$ 土壌 <script>"})
    frame[LONG + "मिट्टी"] = np.array(NAMES)[frame.index // 12]
    if method == "star_m":
        frame["value"] = np.array(NAMES)[frame.index % 7]
    path = tmp_path / "=$^$ é<script>数据.csv"
    frame.rename(columns={"value": "<script>$_$"}).to_csv(path, index=False)
    words = ["dataset=table", f"dataset.path='{path}'", "dataset.target='<script>$_$'"]
    folder = stargeo.run(*words, *quick(method), folder=tmp_path / "run").folder

    for name in ("report.html", "metrics.md"):
        text = (folder / name).read_text(encoding="utf-8")
        assert "<script" not in text
        assert "é&lt;script" in text
    for table in folder.glob("*.csv"):
        with table.open(encoding="utf-8", newline="") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]
    record = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    assert r"$\bad{$ 土壌 <script>" in record["features"]
    picture = imread(folder / "predictions.png")[..., :3]
    assert (np.ptp(picture, axis=2) > 0.2).any(axis=0).mean() > 0.3  # Names leave the maps room.
    if method == "star_m":
        assert set(stargeo.predict(folder, path).filter(regex="^p_")) == {f"p_{n}" for n in NAMES}
        listed = pd.read_csv(folder / "metrics.csv")["class"][:7].str.removeprefix("'")
        assert set(listed) == set(NAMES)


def test_long_names_that_begin_alike_stay_apart():
    first, second = (shortened(name, 28) for name in NAMES[-2:])
    assert first != second
    assert len(first) <= 28
