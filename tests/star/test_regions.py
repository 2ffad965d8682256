"""Planted regions are found, and none is found where none was planted."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from sklearn.metrics import adjusted_rand_score

import stargeo
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit

SMALL = ["model.depth=2", "model.width=16"]
STAR_H = ["method=star_h", *SMALL]


def fit(*overrides, data=None):
    return load_and_fit(stargeo.compose("dataset=sim_regions", *SMALL, *overrides), Log(), data)


def agreement(trial, planted=None):
    found = trial.model.method.tree.region_at(trial.data.coords)
    return adjusted_rand_score(trial.data.true_region if planted is None else planted, found)


def table(x, y, features, target, **options):
    frame = pd.DataFrame({"x": x, "y": y, "a": features, "target": target})
    roles = {"target": "target", "task": "regression", "coords": ["x", "y"], "features": ["a"]}
    return from_frame(frame, name="planted", **roles, **options)


@pytest.mark.parametrize(
    ("shape", "task", "count"),
    [("quarters", "regression", 4), ("discs", "regression", 3), ("stripes", "classification", 2)],
)
def test_the_gradient_finds_planted_regions(shape, task, count):
    trial = fit("dataset.n=10000", f"dataset.shape={shape}", f"dataset.task={task}")
    assert agreement(trial) > 0.9
    assert len(trial.model.method.tree.leaves) == count


def test_the_gradient_finds_a_change_with_no_linear_part():
    random = np.random.default_rng(0)
    x, y, a = random.random(5000), random.random(5000), random.normal(size=5000)
    target = np.where(x > y, 1, -1) * (a**2 - 1) + random.normal(0, 0.3, 5000)
    assert agreement(fit(data=table(x, y, a, target)), x > y) > 0.9


def test_the_papers_scan_finds_a_region_of_large_errors():
    random = np.random.default_rng(0)
    x, y, a = random.random(6000), random.random(6000), random.uniform(-1, 1, 6000)
    target = np.where(x > 0.75, -a, a) + random.normal(0, 0.1, 6000)
    trial = fit("method.search=paper", "method.max_depth=1", data=table(x, y, a, target))
    assert agreement(trial, x > 0.75) > 0.97


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "case", ["method=star_h", "method.search=paper", "method=star_gp dataset.correlated=1"]
)
def test_one_region_stays_one(case, seed):
    trial = fit("dataset.n=1500", "dataset.shape=none", f"dataset.seed={seed}", *case.split())
    assert len(trial.model.method.tree.leaves) == 1


def test_star_gp_finds_regions_under_a_field_and_beats_the_tree_alone(tmp_path):
    common = ["dataset=sim_regions", "dataset.n=4000", "dataset.correlated=1", *SMALL]
    joined = stargeo.run(*common, "method=star_gp", folder=tmp_path / "gp").metrics
    alone = stargeo.run(*common, "method=star_h", folder=tmp_path / "h").metrics
    assert joined["adjusted_rand_index"] > 0.85
    assert joined["test"]["rmse"] < 0.9 * alone["test"]["rmse"]
    assert 0.92 < joined["test"]["coverage_95"] < 0.98


@pytest.mark.parametrize("search", ["gradient", "paper"])
def test_regions_follow_the_users_polygons(tmp_path, search):
    corners = [(x, y) for x in range(6) for y in range(6)]
    parcels = [
        shapely.Polygon([(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)]) for x, y in corners
    ]
    frame = geopandas.GeoDataFrame(geometry=parcels, crs=4326)
    frame.to_crs(3857).to_file(tmp_path / "parcels.gpkg")
    random = np.random.default_rng(0)
    x, y, a = *random.uniform(0, 6, (2, 4000)), random.uniform(-1, 1, 4000)
    odd = np.floor(x) + np.floor(y) < 4
    data = table(x, y, a, np.where(odd, -a, a) + random.normal(0, 0.1, 4000), crs="EPSG:4326")
    options = [f"method.polygons={tmp_path / 'parcels.gpkg'}", f"method.search={search}"]
    run = stargeo.run(*STAR_H, *options, "method.max_depth=1", data=data, folder=tmp_path / "run")
    shapes = geopandas.read_file(run.folder / "partitions.gpkg")
    assert sorted(shapely.area(shapes.geometry.to_numpy())) == pytest.approx([10, 26])
    again = stargeo.predict(run.folder, data.frame)
    assert adjusted_rand_score(odd, again["partition"]) == 1


@pytest.mark.parametrize(("west", "crs"), [(0, None), (178, "EPSG:4326")])
def test_every_output_shows_the_same_regions(tmp_path, west, crs):
    random = np.random.default_rng(1)
    x, y, a = random.uniform(0, 4, 3000), random.uniform(60, 62, 3000), random.normal(size=3000)
    target = 1000 * (np.where(x > 1.5, 2 * a, -a) + random.normal(0, 0.1, 3000))
    data = table((x + west + 180) % 360 - 180, y, 10 * a, target, crs=crs)
    folder = stargeo.run(*STAR_H, data=data, folder=tmp_path).folder
    partition = pd.read_csv(folder / "predictions.csv")["partition"].to_numpy()
    x = (
        x + west
        if (shapes := geopandas.read_file(folder / "partitions.gpkg")).total_bounds[2] > 0
        else x + west - 360
    )
    for number, shape in zip(shapes["partition"], shapes.geometry, strict=True):
        assert (shapely.intersects_xy(shape, x, y) == (partition == number)).mean() > 0.999
    with rasterio.open(folder / "partitions.tif") as raster:
        assert (np.ravel(list(raster.sample(zip(x, y, strict=True)))) == partition).mean() > 0.99
    slopes = pd.read_csv(folder / "regions.csv")["features_that_differ"].str.extract(
        r"a \(slope (.*),"
    )
    assert sorted(slopes[0].astype(float)) == pytest.approx([-100, 200], rel=0.1)


def test_regions_are_found_even_if_the_root_network_has_died():
    """Where the effects cancel there is nothing to learn, and training can silence every unit."""
    random = np.random.default_rng(0)
    x, y, a = random.random(3000), random.random(3000), random.normal(size=3000)
    data = table(x, y, a, np.where(x > y, a, -a) + random.normal(0, 0.3, 3000))

    def fit_stage(stage, train, val):
        stage.fit(train, val)
        if stage.label == "base":
            stage.learner.module[0].bias.data[:] = -100

    trial = load_and_fit(stargeo.compose(*SMALL), Log(), data, fit_stage=fit_stage)
    assert agreement(trial, x > y) > 0.9
