"""NN-GLS and its baselines, through the public interface."""

import geopandas
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import stargeo
from stargeo.data.table import from_frame
from stargeo.experiment.trial import load_dataset

SMALL = "model.depth=2", "model.width=16", "training.epochs=40"
SINE = "dataset.mean=sine", "dataset.features=2", "dataset.size=2000", "dataset.side=4"


def simulate(*overrides):
    return load_dataset(stargeo.compose("dataset=sim_gp", *overrides))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return {
        name: stargeo.run(f"method={name}", *SMALL, *SINE, folder=tmp_path_factory.mktemp(name))
        for name in ("nn_gls", "residual_kriging", "deep_kriging")
    }


def test_simulation_has_the_stated_mean_and_covariance():
    data = simulate(
        "dataset.size=3000", "dataset.range=0.2", "dataset.variance=4", "dataset.nugget=1"
    )
    a, b, c, d, e = data.features.to_numpy().T
    friedman = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    np.testing.assert_allclose(data.true_mean, friedman / 6)
    distances = pdist(data.coords)
    halves = pdist((data.target - data.true_mean)[:, None], "sqeuclidean") / 2
    for low, high in (0, 0.05), (0.1, 0.2), (1, 2):
        pairs = (distances > low) & (distances < high)
        expected = 5 - 4 * np.exp(-distances[pairs] / 0.2)
        assert halves[pairs].mean() == pytest.approx(expected.mean(), rel=0.15)


def test_a_mean_without_its_features_is_refused():
    with pytest.raises(stargeo.StargeoError, match=r"raise dataset\.features"):
        simulate("dataset.features=3")


def test_gls_finds_the_mean_and_the_covariance(runs):
    gls, plain = (runs[name].metrics["test"] for name in ("nn_gls", "residual_kriging"))
    assert gls["mean_error_variance"] < min(0.005, plain["mean_error_variance"] / 2)
    assert gls["rmse"] < plain["rmse"]
    assert 0.92 < gls["coverage_95"] < 0.98
    [term] = runs["nn_gls"].model.method.summary()["covariance"]["terms"]
    # On a small area, only this ratio of the two is well determined.
    assert term["variance"] / term["range"] == pytest.approx(2.12, rel=0.2)


def test_basis_functions_capture_the_spatial_effect(runs):
    base = runs["nn_gls"].outcome.scores(3)["base"]["rmse"]
    assert runs["deep_kriging"].metrics["test"]["rmse"] < 0.7 * base


def test_partial_dependence_is_in_the_users_units(runs):
    folder = runs["nn_gls"].folder
    curves = dict(list(pd.read_csv(folder / "partial_dependence.csv").groupby("feature")))
    used, unused = curves["feature_1"], curves["feature_2"]
    assert np.std(used["mean"] - np.sin(2 * np.pi * used["value"])) < 0.06
    assert np.ptp(unused["mean"]) < 0.15
    assert (folder / "partial_dependence.png").is_file() and (folder / "variogram.png").is_file()
    short = pd.read_csv(folder / "variogram.csv").query("distance < 0.3")
    np.testing.assert_allclose(short["fitted"], 1.01 - np.exp(-2.12 * short["distance"]), rtol=0.3)


def test_no_neighbours_is_the_plain_network(tmp_path):
    run = stargeo.run("method=nn_gls", "method.neighbours=0", *SMALL, *SINE, folder=tmp_path)
    plain, ours = run.outcome.test.values()
    assert np.ptp(ours.prediction - plain.prediction) < 1e-5


@pytest.mark.parametrize("name", ["nn_gls", "deep_kriging"])
@pytest.mark.parametrize("model", ["dnn", "lstm"])
def test_a_series_works_with_any_model(name, model, tmp_path):
    frame = simulate(
        "dataset.mean=linear", "dataset.features=3", "dataset.size=500", "dataset.side=2"
    ).frame
    data = from_frame(frame, target="response", coords=["x", "y"], steps=3)
    run = stargeo.run(f"method={name}", f"model={model}", *SMALL, folder=tmp_path, data=data)
    assert run.metrics["test"]["r2"] > 0.55


def test_a_shapefile_without_features_is_kriged_around_a_trend(tmp_path):
    frame = simulate("dataset.mean=zero", "dataset.features=0", "dataset.size=600").frame
    places = geopandas.points_from_xy(5e5 + 100 * frame["x"], 5e6 + 100 * frame["y"], crs=32631)
    zinc = 1000 + 50 * frame["response"] + 30 * frame["x"]
    geopandas.GeoDataFrame({"zinc": zinc}, geometry=places).to_file(tmp_path / "soil.shp")
    table = "dataset=table", f"dataset.path='{tmp_path}/soil.shp'", "dataset.target=zinc"
    run = stargeo.run(
        "method=nn_gls", "method.covariance=exponential", *table, folder=tmp_path / "run"
    )
    covariance = run.model.method.summary()["covariance"]
    assert covariance["distance_unit"] == "m"
    assert covariance["terms"][0]["range"] == pytest.approx(47, rel=0.4)
    assert covariance["terms"][0]["variance"] == pytest.approx(2500, rel=0.4)
    trend = pd.read_csv(run.folder / "predictions.csv")["mean"]
    assert np.polyfit(frame["x"], trend, 1)[0] == pytest.approx(30, rel=0.2)


def test_the_neighbour_sweep_plots_a_falling_error(tmp_path):
    words = "experiment=neighbours", "method.neighbours=0,10", "seed=0", *SMALL, *SINE
    stargeo.sweep(*words, folder=tmp_path)
    errors = pd.read_csv(tmp_path / "neighbours.csv").set_index("neighbours")["mean_error_variance"]
    assert errors[10] < errors[0] / 2
    assert (tmp_path / "neighbours.png").is_file()
