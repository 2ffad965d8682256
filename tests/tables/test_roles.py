"""Which columns become features, targets and coordinates, for training and for prediction."""

import json
from dataclasses import asdict

import geopandas
import numpy as np
import pandas as pd
import pytest
from rasterio.crs import CRS

from stargeo.core.errors import StargeoError
from stargeo.core.space import Space
from stargeo.data.crs import reproject, space_of
from stargeo.data.layout import TableLayout
from stargeo.data.table import from_frame
from stargeo.data.table.new_table import read_for_prediction

N = 60


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x, y, rain, z = random.uniform(1, 9, (4, N))
    soil = random.choice(["clay", "NA", "None"], N)
    return pd.DataFrame({"x": x, "y": y, "rain": rain, "soil": soil, "z": z})


def shuffled(values):
    return np.random.default_rng(1).permutation(values)


SUSPECTS = {
    "Unnamed: 0": lambda f: np.arange(N) % 40,
    "serial": lambda f: shuffled(N) + 1000,
    "fieldID": lambda f: np.arange(N) // 3 * 17,
    "station": lambda f: shuffled(N) ** 2,
    "name": lambda f: [f"farm {i}" for i in range(N)],
    "part": lambda f: ["Train", "test"] * (N // 2),
    "east": lambda f: f.x,
    "seen": lambda f: ["2020-01-01", "2020-02-01"] * (N // 2),
}


@pytest.mark.parametrize("name", SUSPECTS)
def test_a_suspect_column_is_a_feature_only_on_request(frame, name):
    frame[name] = SUSPECTS[name](frame)
    data = from_frame(frame, target="z")
    assert data.layout.features == ["rain", "soil"]
    assert "not a feature" in data.notes[f"column '{name}'"]
    assert from_frame(frame, target="z", features=[name]).layout.features == [name]


def test_an_empty_column_is_left_out_and_cannot_be_asked_for(frame):
    frame["nothing"] = np.nan
    assert from_frame(frame, target="z").layout.features == ["rain", "soil"]
    with pytest.raises(StargeoError, match="'nothing' is empty"):
        from_frame(frame, target="z", features=["nothing"])


def test_a_wildcard_does_not_ask_for_an_id(frame):
    frame["rain_gauge_id"] = np.arange(N) // 3
    assert from_frame(frame, target="z", features=["rain*"]).layout.features == ["rain"]


def test_real_features_that_resemble_suspects_are_kept(frame):
    random = np.random.default_rng(2)
    real = {
        "population": np.sort(random.choice(100_000, N, replace=False)),
        "rooms": random.integers(1, 9, N),
        "wetness_index": random.random(N),
        "humid": random.integers(0, 100, N),
    }
    frame = frame.assign(**real)
    for rows in (frame, pd.concat([frame] * 3)):
        assert set(from_frame(rows, target="z").features) == {"rain", "soil", *real}


def test_split_columns_are_never_features_and_the_target_is_refused(frame):
    for features in (None, ["rain", "soil"]):
        data = from_frame(frame, target="z", features=features, split_columns=["SOIL"])
        assert data.layout.features == ["rain"]
    assert data.column("Soil").tolist() == frame.soil.tolist()
    with pytest.raises(StargeoError, match="target 'z' is in"):
        from_frame(frame, target="z", features=["z"])


def test_categories_keep_their_text(frame):
    frame["zone"], frame["kind"] = ["007", "012", "130"] * 20, [1.0, 2.0] * 30
    frame.loc[0, "soil"] = "Clay"
    data = from_frame(frame, target="z", categorical=["kind"])
    assert set(data.features.soil) == {"clay", "Clay", "NA", "None"}
    assert set(data.features.zone) == {"007", "012", "130"}
    assert set(data.features.kind) == {"1", "2"}


def test_gaps_are_counted_once_and_rows_keep_their_place(frame):
    frame.loc[[1, 2], "z"] = [np.nan, -9999]
    frame.loc[[2, 5], "x"] = np.nan
    frame.loc[7, ["rain", "y"]] = 0
    data = from_frame(frame, target="z", nodata=[-9999, 0])
    assert data.left_out == {"empty target": 2, "empty coordinates": 1}
    assert data.rows[:5].tolist() == [0, 3, 4, 6, 7]
    assert np.flatnonzero(data.features.rain.isna()).tolist() == [7]
    assert np.isnan(data.all_coords[5]).all()


@pytest.mark.parametrize(
    ("labels", "names", "codes", "first"),
    [
        (["c10", "c2", "=1+1"], ["=1+1", "c2", "c10"], [1, 2, 3], [2, 1, 0]),
        (["176", "2.0", "36"], ["2", "36", "176"], [2, 36, 176], [2, 0, 1]),
        ([0.0, -1.0, 0.0], ["-1", "0"], [-1, 0], [1, 0, 1]),
        ([True, False, True], ["False", "True"], [1, 2], [1, 0, 1]),
    ],
)
def test_classes(frame, labels, names, codes, first):
    data = from_frame(frame.assign(z=labels * 20), target="z", task="classification")
    assert (data.classes.names, data.classes.codes) == (names, codes)
    assert data.target[:3].tolist() == first


def test_a_doubtful_or_unsuitable_task_is_refused(frame):
    for values, task, cause in [
        (frame.z.round(), None, "classes or amounts"),
        (frame.z, "classification", "60 classes"),
        ("corn", None, "one class"),
        ("corn", "regression", "not a number"),
    ]:
        with pytest.raises(StargeoError, match=cause):
            from_frame(frame.assign(z=values), target="z", task=task)


@pytest.mark.parametrize("form", ["t{t}_{band}", "{band}_{t}", "{band} 2021-{t:02}-15"])
def test_a_series_is_time_major_in_any_column_order(frame, form):
    names = [form.format(t=t, band=band) for t in range(1, 12) for band in ("B2", "B8A", "B11")]
    values = pd.DataFrame(np.random.default_rng(3).random((N, 33)), columns=names)
    series = pd.concat([frame[["x", "y", "z"]], values[shuffled(names)]], axis=1)
    data = from_frame(series, target="z", steps=11)
    pd.testing.assert_frame_equal(data.features, values)
    with pytest.raises(StargeoError, match=r"33 features.*steps=12"):
        from_frame(series, target="z", steps=12)
    with pytest.raises(StargeoError, match=r"lacks 3 .* 11 steps"):
        read_for_prediction(series.drop(columns=names[-3:]), data.layout, data.space)


@pytest.mark.parametrize(
    ("names", "coords", "crs", "scale", "cause"),
    [
        (["lon", "lat"], ["lon", "lat"], None, 1, "dataset.crs=EPSG:4326"),
        (["lon", "lat"], ["lat", "lon"], 4326, 1, "north before east"),
        (["x", "y"], ["y", "x"], None, 1, "north before east"),
        (["a", "b"], ["a", "b"], 4326, 20, "beyond 90"),
        (["Longitude", "Latitude"], None, 32611, 1, "look like degrees"),
        (["x", "y"], None, "EPSG:99", 1, "not a known CRS"),
        (["a", "b"], None, None, 1, "dataset.coords"),
    ],
)
def test_doubtful_coordinates_are_refused(frame, names, coords, crs, scale, cause):
    frame = frame.assign(y=frame.y * scale).rename(columns={"x": names[0], "y": names[1]})
    with pytest.raises(StargeoError, match=cause):
        from_frame(frame, target="z", coords=coords, crs=crs)


def test_spaces():
    assert space_of(None) == Space()
    assert space_of(CRS.from_epsg(4326)).geographic
    assert [space_of(code).unit for code in (4326, 32611, 2227)] == ["m", "m", "US survey foot"]
    # The central meridian of UTM zone 11 meets the equator at a false easting of 500 km.
    moved = reproject(np.array([[-117.0, 0], [np.nan, 0]]), "EPSG:4326", "EPSG:32611")
    np.testing.assert_allclose(moved, [[500_000, 0], [np.nan, np.nan]], atol=1e-6)
    with pytest.raises(StargeoError, match="no CRS"):
        reproject(moved, "EPSG:32611", None)


def test_prediction_reads_any_order_case_and_crs(frame):
    data = from_frame(frame, target="z", crs="EPSG:4326")
    layout = TableLayout(**json.loads(json.dumps(asdict(data.layout))))
    points = geopandas.GeoSeries.from_xy(frame.x, frame.y, crs=4326).to_crs(3857)
    other = frame[["soil", "rain"]].rename(columns=str.upper).assign(extra="007")
    for table, options in [
        (other.assign(Y=frame.y, X=frame.x), {}),
        (other.assign(longitude=frame.x, latitude=frame.y), {}),
        (other.assign(e=points.x, n=points.y), {"crs": "EPSG:3857", "coords": ["e", "n"]}),
        (other.assign(WKT=points.to_wkt()), {"crs": "EPSG:3857"}),
        (geopandas.GeoDataFrame(other, geometry=points), {}),
        (geopandas.GeoDataFrame(other.assign(x=points.x, y=points.y), geometry=points), {}),
    ]:
        read = read_for_prediction(table, layout, data.space, **options)
        pd.testing.assert_frame_equal(read.features, data.features)
        np.testing.assert_allclose(read.all_coords, frame[["x", "y"]], atol=1e-9)
        assert list(read.frame) == list(table)
    with pytest.raises(StargeoError, match=r"lacks 1 .*'rain'.*did you mean 'rains'"):
        read_for_prediction(frame.rename(columns={"rain": "rains"}), layout, data.space)


def test_degrees_are_not_taken_for_a_projected_runs_metres(frame):
    data = from_frame(frame.assign(x=frame.x + 5e5), target="z", crs="EPSG:32611")
    degrees = frame.rename(columns={"x": "lon", "y": "lat"})
    with pytest.raises(StargeoError, match="set crs=EPSG:4326"):
        read_for_prediction(degrees, data.layout, data.space)
