"""The grid from tiny files in the publishers' forms, and Table II from a tiny simulated city."""

import numpy as np
import pandas as pd
import pytest

import stargeo
from scripts.reproduce_table2 import reproduce
from stargeo.core.errors import StargeoError
from stargeo.experiment.trial import load_dataset

# On a 3 x 3 grid of 1 km around (-71.15, 42.36), these lie in the middle and north-east cells.
PLACES = """\
placekey,latitude,longitude
a@1,42.3601,-71.1501
b@1,42.3599,-71.1499
c@2,42.369,-71.138
far,40.7,-74.0
"""
# Clocks went forward on 8 March. The last record repeats one from an earlier release.
PATTERNS = """\
placekey,date_range_start,raw_visit_counts,visits_by_day,poi_cbg
a@1,2020-03-02T00:00:00-05:00,10,"[1,9]",250250001001
b@1,2020-03-02T00:00:00-05:00,5,"[5,0]",250250001002
c@2,2020-03-02T00:00:00-05:00,7,"[3,4]",250170002001
far,2020-03-02T00:00:00-05:00,99,"[0,99]",360610001001
lost,2020-03-02T00:00:00-05:00,99,"[0,99]",
a@1,2020-03-09T00:00:00-04:00,3,"[1,2]",250250001001
c@2,2020-03-09T00:00:00-04:00,,,250170002001
a@1,2020-03-09T00:00:00-04:00,4,"[2,2]",250250001001
"""
CENSUS = """\
census_block_group,B01003e1,B19013e1
250250001001,100,40000
250250001002,300,80000
250170002001,50,-666666666
"""


@pytest.fixture
def root(tmp_path):
    for name, text in {"places": PLACES, "weekly_patterns": PATTERNS, "census": CENSUS}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    days = pd.date_range("2020-03-01", "2020-03-15")
    counties = [
        pd.DataFrame({"date": days, "fips": fips, "cases": rate * np.arange(15) ** 2, "deaths": 1})
        for fips, rate in ((25025, 1), (25017, 2))
    ]
    pd.concat(counties).to_csv(tmp_path / "covid.csv", index=False)
    return tmp_path


def grid(root, *words):
    shape = "dataset.shape=[3,3]", "dataset.weeks=2"
    config = stargeo.compose("dataset=boston_mobility", f"dataset.root='{root}'", *shape, *words)
    return load_dataset(config)


@pytest.mark.parametrize("publisher", ["SafeGraph", "Advan"])
def test_the_grid_holds_the_known_sums(root, publisher):
    if publisher == "Advan":
        joined = pd.read_csv(root / "weekly_patterns.csv").merge(
            pd.read_csv(root / "places.csv"), how="left"
        )
        for name in ("weekly_patterns.csv", "places.csv"):
            (root / name).unlink()
        (root / "patterns").mkdir()
        joined = joined.rename(columns=str.upper)
        joined[:6].to_csv(root / "patterns/1.csv.gz", index=False)
        joined[6:].to_parquet(root / "patterns/2.parquet")
    data = grid(root)
    table = data.features.assign(visits=data.target)
    columns = ["week", "visits", "poi_count", "population", "income", "cases", "deaths"]
    assert table.loc[[4, 8, 13, 17], columns].to_numpy().tolist() == [
        [1, 15, 2, 400, 70_000, 49, 0],
        [1, 7, 1, 50, 40_000, 98, 0],
        [2, 4, 2, 400, 70_000, 147, 0],
        [2, 0, 1, 50, 40_000, 294, 0],
    ]
    assert (len(table), table.visits.sum()) == (18, 26)
    assert "1 have no location, 1 lie outside the grid, 1 are repeats" in data.notes["patterns"]


def test_gaps_in_the_sources_are_refused(root):
    with pytest.raises(StargeoError, match="no week that starts on 2020-03-16"):
        grid(root, "dataset.weeks=3")
    covid = pd.read_csv(root / "covid.csv")
    for change, cause in [
        (covid[covid.fips == 25025], "county 25017"),
        (covid[covid.date < "2020-03-12"], "ends before 2020-03-15"),
        (covid.assign(cases=np.arange(30) % 2), "covid_counts=new"),
    ]:
        change.to_csv(root / "covid.csv", index=False)
        with pytest.raises(StargeoError, match=cause):
            grid(root)
    assert grid(root, "dataset.covid_counts=new").features.cases[[4, 13]].tolist() == [4, 3]
    (root / "census.csv").unlink()
    with pytest.raises(StargeoError, match=r"census.*sim_mobility"):
        grid(root)


def test_a_ready_grid_is_read_under_its_own_names(root):
    built = grid(root)
    ready = built.frame.assign(x=np.arange(18) % 3, y=np.arange(18) // 3 % 3)
    ready.rename(columns={"x": "Col", "y": "Row", "visits": "n"}).to_csv(root / "grid.csv")
    with pytest.raises(StargeoError, match=r"grid\.csv.*'visits'"):
        grid(root)
    data = grid(root, "dataset.columns={visits:n}")
    pd.testing.assert_frame_equal(data.features, built.features)
    assert data.target.tolist() == built.target.tolist()
    assert data.coords[5].tolist() == [2, 1]


def test_the_simulated_city_has_the_papers_shape_and_three_laws():
    data = load_dataset(stargeo.compose("dataset=sim_mobility"))
    assert (data.features.shape, data.name) == ((37 * 48 * 12, 6), "sim_mobility (simulated)")
    assert not data.target[data.features.poi_count == 0].any()
    assert data.target.sum() == pytest.approx(data.true_mean.sum(), rel=0.02)
    totals = pd.Series(data.target).groupby([data.time, data.true_region]).sum()
    suburbs, downtown, hotspots = totals[12] / totals[1]
    assert downtown + 0.2 < suburbs < hotspots - 0.1


def test_table_two(tmp_path):
    city = ["dataset.rows=8", "dataset.columns=10", "dataset.weeks=3"]
    quick = ["training.epochs=8", "covid_gan.steps=40", "star_h.max_depth=1"]
    reproduce("simulated", tmp_path, city + quick, say=lambda line: None)
    table = pd.read_csv(tmp_path / "table2.csv", index_col=[0, 1])
    assert list(table)[:5] == ["Ridge", "GWR", "COVID-GAN", "DNN", "DNN-H"]
    assert table.loc[("MAE", "published"), "DNN-H"] == 139
    rows = pd.read_csv(tmp_path / "runs/gwr/predictions.csv").query("week == 3")
    errors = rows.prediction - rows.visits
    expected = [
        errors.abs().mean(),
        np.sqrt((errors**2).mean()),
        rows.prediction.sum(),
        errors.sum(),
    ]
    np.testing.assert_allclose(table.xs("ours (simulated)", level=1)["GWR"], expected)
    for path in tmp_path.glob("table2*"):
        assert "Simulated data" in path.read_text()
    assert "$-86{,}998$" in (tmp_path / "table2.tex").read_text()
    assert (tmp_path / "figure7.png").read_bytes().startswith(b"\x89PNG")
    assert len(pd.read_csv(tmp_path / "runs/gwr/coefficients.csv")) == 80
