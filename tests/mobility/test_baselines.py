"""Ridge and GWR against direct solutions, and COVID-GAN against what it promises."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

import stargeo
from stargeo.data.splits.roles import Role
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit, load_dataset

SMALL_CITY = ["dataset=sim_mobility", "dataset.rows=12", "dataset.columns=16", "dataset.weeks=4"]
SMALL_CITY.append("split=random")


def survey(n=200, seed=0):
    random = np.random.default_rng(seed)
    x, y, a, b = random.random((4, n))
    z = 1000 + 50 * np.sin(4 * x) * a + 20 * y * b + random.standard_normal(n)
    return pd.DataFrame({"x": x, "y": y, "a": 100 * a + 7, "b": b / 100, "z": z})


def fit(frame, *words, **options):
    data = from_frame(frame, target="z", task="regression", **options)
    return load_and_fit(stargeo.compose("dataset=sim_mobility", *words), Log(), data)


def predicted(trial, frame):
    return stargeo.predict(trial.model, frame)["prediction"].to_numpy()


def direct_gwr(frame, places, bandwidth):
    """Return the coefficients at each place, and the hat matrix's diagonal if they are the rows."""
    design = np.column_stack([np.ones(len(frame)), frame.a, frame.b])
    coefficients, leverage = [], []
    for row, distances in enumerate(cdist(places[["x", "y"]], frame[["x", "y"]])):
        radius = np.sort(distances)[bandwidth - 1]
        root_weights = np.maximum(1 - (distances / radius) ** 2, 0)
        solver = np.linalg.pinv(design * root_weights[:, None]) * root_weights
        coefficients.append(solver @ frame.z)
        leverage.append(design[row] @ solver[:, row])
    return np.array(coefficients), np.array(leverage)


def direct_aicc(frame, bandwidth):
    coefficients, leverage = direct_gwr(frame, frame, bandwidth)
    fitted = coefficients[:, 0] + (coefficients[:, 1:] * frame[["a", "b"]]).sum(axis=1)
    n, trace = len(frame), leverage.sum()
    return n * (
        np.log(2 * np.pi * np.mean((frame.z - fitted) ** 2)) + (n + trace) / (n - 2 - trace)
    )


@pytest.mark.parametrize(("n", "repeats"), [(200, 1), (800, 1), (90, 3)])
def test_gwr_is_weighted_least_squares_at_new_sites(n, repeats):
    frame, new = survey(n * repeats), survey(20, seed=1)
    frame[["x", "y"]] = np.tile(frame[["x", "y"]][:n], (repeats, 1))
    trial = fit(frame, "method=gwr", "method.bandwidth=31", "split.test=0")
    expected, _ = direct_gwr(frame, new, 31)
    found = trial.model.method.coefficients(new[["x", "y"]].to_numpy())
    np.testing.assert_allclose(pd.DataFrame(found)[["intercept", "a", "b"]], expected, rtol=1e-3)
    values = expected[:, 0] + expected[:, 1] * new.a + expected[:, 2] * new.b
    np.testing.assert_allclose(predicted(trial, new), values, atol=1e-3)


def test_the_search_finds_the_lowest_aicc():
    frame = survey(90)
    frame["z"] += np.random.default_rng(4).normal(0, 15, 90)
    found = fit(frame, "method=gwr", "split.test=0").model.method.summary()["gwr"]
    scores = {bandwidth: direct_aicc(frame, bandwidth) for bandwidth in range(46, 91)}
    assert found["bandwidth"] == min(scores, key=scores.get)
    assert found["aicc"] == pytest.approx(min(scores.values()), abs=1e-3)


def test_the_search_widens_where_nothing_varies():
    frame = survey(1000).assign(z=lambda f: f.a + np.random.default_rng(1).normal(0, 9, 1000))
    assert fit(frame, "method=gwr").model.method.neighbours > 400


AWKWARD = {
    "constant": lambda f: f.assign(c=3.0),
    "locally constant": lambda f: f.assign(c=(f.x > 0.5) * 1.0),
    "collinear": lambda f: f.assign(c=2 * f.a - 1000 * f.b),
    "one site": lambda f: f.assign(x=1.0, y=2.0),
    "three sites": lambda f: f.assign(x=f.index % 3, y=0.0),
    "a line": lambda f: f.assign(y=f.x),
    "few rows": lambda f: f.head(12),
}


@pytest.mark.parametrize("method", ["ridge", "gwr"])
@pytest.mark.parametrize("kind", AWKWARD)
def test_singular_data_still_gives_the_true_plane(method, kind):
    frame = AWKWARD[kind](survey().assign(z=lambda f: f.a + 5000 * f.b))
    trial = fit(frame, f"method={method}", "split=random")
    np.testing.assert_allclose(predicted(trial, frame), frame.z, atol=1e-2)


def test_gwr_shrinks_slopes_that_fail_on_validation_rows():
    frame = survey(750).assign(week=np.arange(750) % 3)
    # In the first week, this feature barely varies outside the west.
    frame["cases"] = survey(750, seed=2).x * np.where((frame.week == 0) & (frame.x > 0.1), 1e-3, 1)
    errors = {}
    for shrinkage in (0, "auto"):
        words = "method=gwr", "split=last_period", f"method.shrinkage={shrinkage}"
        trial = fit(frame, *words, time="week")
        held_out = trial.model.method.held_out(trial.val).outputs[:, 0]
        errors[shrinkage] = np.std(held_out - trial.val.target)
    assert errors["auto"] < errors[0] / 2


def test_gwr_is_the_same_anywhere_on_the_globe():
    frame = survey().assign(y=lambda f: f.y + 70)
    across_date_line = frame.assign(x=(frame.x + 179.5 + 180) % 360 - 180)
    first, second = (
        predicted(fit(f, "method=gwr", crs=4326), f) for f in (frame, across_date_line)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_ridge_matches_scikit_learn():
    frame = survey()
    trial = fit(frame, "method=ridge", "method.alpha=30")
    train, features = frame[trial.roles == Role.TRAIN], frame[["a", "b"]]
    scaled = (features - train[["a", "b"]].mean()) / train[["a", "b"]].std(ddof=0)
    known = trial.roles != Role.TEST
    expected = Ridge(30).fit(scaled[known], frame.z[known]).predict(scaled)
    np.testing.assert_allclose(predicted(trial, frame), expected, atol=1e-4)


def test_covid_gan_learns_and_gives_zero_without_pois():
    config = stargeo.compose(*SMALL_CITY, "method=covid_gan", "method.steps=150")
    trial = load_and_fit(config, Log())
    frame, tests = trial.data.frame, trial.roles == Role.TEST
    visits = predicted(trial, frame)
    assert set(visits[frame.poi_count == 0]) == {0}
    assert visits.min() == 0
    assert np.abs(visits - frame.visits)[tests].mean() < 0.5 * frame.visits[tests].mean()
    assert trial.model.method.grid.shape == (12, 16)


def test_covid_gan_depends_on_its_discriminator_and_not_on_threads():
    data, before, results = load_dataset(stargeo.compose(*SMALL_CITY)), torch.get_num_threads(), []
    for threads, weight in (1, 0.05), (2, 0.05), (1, 0):
        torch.set_num_threads(threads)
        words = "method=covid_gan", "method.steps=40", f"method.adversarial={weight}"
        results.append(predicted(load_and_fit(stargeo.compose(*words), Log(), data), data.frame))
    torch.set_num_threads(before)
    assert np.array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])
