"""Untidy files give the clean file's result, or one line that names the cause."""

import gzip
import subprocess
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest

from stargeo.core.errors import StargeoError
from stargeo.data.table import files as table_files
from stargeo.data.table import from_frame
from stargeo.data.table.loader import load

CLEAN = """\
x,y,rain,soil,crop_yield
0.5,10.25,1200.5,clay,3.5
-1.5,11.75,-0.25,sandy loam,4.25
2.5,12.5,,clay,-1.5
"""


def read(folder: Path, content: str | bytes, name: str = "a b=é.csv", **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load(path, **{"target": "crop_yield", "coords": ["x", "y"], **options})


def assert_clean(data):
    assert [name.lower() for name in data.features] == ["rain", "soil"]
    np.testing.assert_array_equal(data.features.iloc[:, 0], [1200.5, -0.25, np.nan])
    assert list(data.features.iloc[:, 1]) == ["clay", "sandy loam", "clay"]
    assert data.target.tolist() == [3.5, 4.25, -1.5]
    assert data.coords.tolist() == [[0.5, 10.25], [-1.5, 11.75], [2.5, 12.5]]
    assert (data.rows_read, data.task) == (3, "regression")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
UNTIDY = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "title": "Yields, by field\n\n" + CLEAN,
    "padded title": "Yields,,,,\n,,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("3.5\n", "3.5\n\n,,,,\n  \n") + "\n\n",
    "header case": CLEAN.replace("x,y,rain,soil,crop_yield", "X,Y,Rain ,SOIL,Crop Yield"),
    "spaces": CLEAN.replace(",", ", "),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "not available": CLEAN.replace(",,", ",#N/A,"),
    "trailing separator": each_line(lambda line: line + ","),
    "reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "totals": CLEAN + "1.5,34.5,1200.25,Total,6.25\n",
}


@pytest.mark.parametrize("kind", UNTIDY)
def test_untidy_text_reads_as_the_clean_file(tmp_path, kind):
    assert_clean(read(tmp_path, UNTIDY[kind]))


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "xlsx", "gpkg", "shp", "geojson"])
def test_every_format_reads_alike(tmp_path, suffix):
    frame, path = read(tmp_path, CLEAN).frame, tmp_path / f"table.{suffix}"
    frame = frame.astype(dict.fromkeys(["x", "y", "rain", "crop_yield"], float))
    if suffix == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"About": ["a survey"]}).to_excel(book, sheet_name="Notes")
            frame.to_excel(book, index=False, startrow=2, startcol=1)
    elif suffix == "parquet":
        frame.to_parquet(path)
    elif suffix == "csv.gz":
        frame.to_csv(path, index=False)
    else:
        points = geopandas.points_from_xy(frame.x, frame.y)
        geopandas.GeoDataFrame(frame, geometry=points, crs=4326).to_file(path)
    data = load(path, "crop_yield")
    assert_clean(data)
    assert data.space.geographic == (suffix in ("gpkg", "shp", "geojson"))
    assert (path.with_suffix(".dbf") in data.files) == (suffix == "shp")


BROKEN = {
    "is empty": "",
    "no data rows": CLEAN.splitlines()[0],
    "cut short": CLEAN[:-12],
    "row of 6 cells": CLEAN.replace("sandy loam", "sandy, loam"),
    "never closed": CLEAN.replace(",3.5", ',"3.5'),
    "several columns named 'x'": CLEAN.replace("rain", "x"),
    "did you mean 'crop_yeild'": CLEAN.replace("yield", "yeild"),
    "'rain' has 'trace' in data row 2": CLEAN.replace("-0.25", "trace"),
    "'rain' has '1200.5 mm'": CLEAN.replace("1200.5", "1200.5 mm").replace("-0.25", "3 mm"),
    "'rain' has '<0.1'": CLEAN.replace("-0.25", "<0.1"),
    "'rain' has '10.'": CLEAN.replace("-0.25", "10²"),
    "'crop_yield' has 'lost'": CLEAN.replace("4.25", "lost"),
    "dataset.encoding": CLEAN.replace("clay", "argileé").encode("cp1252"),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_refused_by_name_and_cause(tmp_path, cause):
    with pytest.raises(StargeoError, match=rf"^.*a b=é\.csv.*{cause}.*\Z"):
        read(tmp_path, BROKEN[cause])


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx", "gpkg", "shp", "pdf"])
def test_a_file_of_another_format_is_refused(tmp_path, suffix):
    with pytest.raises(StargeoError, match=rf"^.*wrong\.{suffix}.*\Z"):
        read(tmp_path, np.random.default_rng(0).bytes(500), f"wrong.{suffix}")


def test_a_malformed_geojson_feature_is_not_dropped_silently(tmp_path):
    points = geopandas.points_from_xy([0, 1], [0, 1])
    text = geopandas.GeoDataFrame({"crop_yield": [0.5, 1]}, geometry=points).to_json()
    with pytest.raises(StargeoError, match="has 1 feature"):
        read(tmp_path, text.replace('"Feature"', '"feature"', 1), "a.geojson", coords=None)


def test_a_truncated_archive_is_refused(tmp_path):
    rows = "".join(f"{i},{i},{i},clay,0.5\n" for i in range(20_000))
    with pytest.raises(StargeoError, match="damaged"):
        read(tmp_path, gzip.compress((CLEAN + rows).encode())[:-200], "cut.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_once_named(tmp_path, encoding):
    data = read(tmp_path, CLEAN.replace("clay", "glaisé").encode(encoding), encoding=encoding)
    assert data.features["soil"][0] == "glaisé"


def test_a_doubtful_comma_is_settled_by_the_table_or_by_the_user(tmp_path):
    text = "x;y;rain;crop_yield\n1;2;1,234;5\n3;4;2,500;6\n"
    with pytest.raises(StargeoError, match=r"'rain'.*dataset\.decimal"):
        read(tmp_path, text, task="regression")
    for content, decimal, first in [
        (text, "comma", 1.234),
        (text, "point", 1234),
        (text.replace(";5", ";5,5"), None, 1.234),
        (text.replace(";5", ";5.5"), None, 1234),
        (text.replace(",", ".").replace(";5", ";5,5"), None, 1234),
    ]:
        data = read(tmp_path, content, task="regression", decimal=decimal)
        assert data.features["rain"][0] == first


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "years.xlsx") as book:
        for year in (2020, 2021):
            frame = pd.DataFrame({"x": [0], "y": [1], "z": [year + 0.5]})
            frame.to_excel(book, sheet_name=str(year), index=False)
    with pytest.raises(StargeoError, match=r"dataset\.layer"):
        load(path, "z")
    assert load(path, "z", layer="2021").target.tolist() == [2021.5]


@pytest.mark.parametrize(
    "dates",
    [
        ["2020-03-02", "2020-03-14"],
        ["02/03/2020", "14/03/2020"],
        ["3/2/2020", "3/14/2020"],
        ["2.3.2020", "14.3.2020"],
        ["2 March 2020", "14 Mar 2020"],
        ["2020-03-01T19:00:00-05:00", "2020-03-14T00:00:00Z"],
        pd.to_datetime(["2020-03-02", "2020-03-14"]),
    ],
)
def test_dates_become_days(dates):
    frame = pd.DataFrame({"x": [0, 1], "y": [0, 1], "z": [0.5, 1], "day": dates})
    data = from_frame(frame, target="z", time="day")
    assert data.time.tolist() == [18323, 18335]
    assert data.layout.features == []


def test_dates_that_could_be_either_way_round_are_refused():
    frame = pd.DataFrame({"x": 0, "y": 0, "z": 0.5, "day": ["01/02/2020", "03/02/2020"]})
    with pytest.raises(StargeoError, match="day or the month first"):
        from_frame(frame, target="z", time="day")


def test_the_size_limit_applies_while_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "MOST_CELLS", 14)
    with pytest.raises(StargeoError, match=r"csv has more than 14 cells"):
        read(tmp_path, CLEAN)


def test_a_planar_csv_loads_no_geographic_library(tmp_path):
    (path := tmp_path / "plain.csv").write_text(CLEAN)
    program = (
        "import sys; from stargeo.data.table.loader import load; load(sys.argv[1], 'crop_yield');"
        "print({'geopandas', 'pyproj', 'shapely'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path]).strip() == b"set()"
