"""The GP methods on few rows, repeated sites, skewed values and far-flung coordinates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import stargeo
from stargeo.core.space import Space
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.gp.effect import EffectSettings, SpatialEffect
from stargeo.gp.estimation import Family
from stargeo.gp.variogram import variogram
from stargeo.reporting.partial_dependence import partial_dependence

QUICK = "training.epochs=100", "model.depth=2"


def field(random, coords, reach, nugget):
    matrix = np.exp(-cdist(coords, coords) / reach) + nugget * np.eye(len(coords))
    return np.linalg.cholesky(matrix) @ random.normal(size=len(coords))


def survey(seed, n, features=3):
    """The sum of the features, a field of variance 1 and noise of variance 0.3."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((n, 2)), columns=["x", "y"])
    values = random.normal(size=(n, features))
    frame["value"] = values.sum(axis=1) + field(random, frame.to_numpy(), 0.15, 0.3)
    return frame.join(pd.DataFrame(values).add_prefix("f"))


def fit(frame, *words, groups=None):
    data = from_frame(frame, target="value", coords=["x", "y"], task="regression")
    config = stargeo.compose("method=residual_kriging", *QUICK, *words)
    return load_and_fit(config, Log(), replace(data, groups=groups))


def errors_and_sd(trial, frame):
    features, model = frame.drop(columns=["x", "y", "value"]), trial.model
    answer = model.predict(model.samples(features, frame[["x", "y"]].to_numpy()))
    return frame["value"].to_numpy() - answer.prediction, answer["sd"]


def effect_of(coords, target, n_train=None, groups=None, count=40):
    effect = SpatialEffect(Space().centred_on(coords), EffectSettings(20, count, Family(), None))
    effect.locate(coords, n_train or len(coords), groups)
    effect.fit(target)
    effect.condition(target, np.zeros(len(target)))
    return effect


@pytest.mark.parametrize(
    ("method", "features"), [("residual_kriging", 0), ("residual_kriging", 3), ("star_gp", 3)]
)
def test_intervals_cover_on_15_to_30_rows(method, features):
    covered, widths = [], []
    for seed, (n, test) in enumerate([(15, 0.2), (15, 0), (20, 0.2), (30, 0.2)]):
        frame = survey(seed, n + 200, features)
        trial = fit(frame[:n], f"method={method}", f"split.test={test}")
        errors, sd = errors_and_sd(trial, frame[n:])
        covered.append(np.mean(np.abs(errors) < 1.96 * sd))
        widths.append(sd.mean() / errors.std())
    assert np.mean(covered) > 0.9
    assert np.mean(widths) < 1.6


@pytest.mark.parametrize("method", ["residual_kriging", "nn_gls", "star_gp"])
def test_ten_rows_are_refused(method):
    with pytest.raises(stargeo.StargeoError, match=r"needs 12 .* has 10.*method=ridge"):
        fit(survey(0, 10), f"method={method}", "split.test=0")


@pytest.mark.parametrize("n", [150, 1500])
def test_the_printed_covariance_is_that_of_new_errors(n):
    frame = survey(0, n + 500, features=12)
    frame["value"] = frame["f0"] + np.random.default_rng(1).normal(size=len(frame))
    trial = fit(frame[:n], "training.patience=0", "training.weight_decay=0")
    errors, sd = errors_and_sd(trial, frame[n:])
    covariance = trial.model.method.summary()["covariance"]
    total = covariance["nugget"] + sum(term["variance"] for term in covariance["terms"])
    assert total == pytest.approx(np.mean(errors**2), rel=0.3)
    assert total == pytest.approx(np.mean(sd**2), rel=0.15)


def test_skewed_values_in_clusters_get_no_direction():
    for seed in range(6):
        random = np.random.default_rng(seed)
        coords = random.random((50, 2)).repeat(4, axis=0) + random.normal(0, 0.01, (200, 2))
        target = np.exp(1.2 * field(random, coords, 0.03, 0.05))
        assert all(term.ratio == 1 for term in effect_of(coords, target).covariance.terms)


def test_real_anisotropy_is_still_found():
    random = np.random.default_rng(0)
    coords = random.random((600, 2))
    [term] = effect_of(coords, field(random, coords * [4, 1], 0.3, 0.05)).summary(1.0)["terms"]
    assert term["anisotropy_ratio"] == pytest.approx(4, rel=0.25)
    assert min(term["azimuth"], 180 - term["azimuth"]) < 8


def test_a_validation_target_has_no_say_in_its_own_groups_estimate():
    frame, groups = survey(0, 900, features=0), np.arange(900) // 3
    coords, target = frame[["x", "y"]].to_numpy(), frame["value"].to_numpy()
    before = effect_of(coords, target, 600, groups, count=None).held_out
    after = effect_of(coords, target + 5 * (groups == 299), 600, groups, count=None).held_out
    np.testing.assert_array_equal(after.value[-3:], before.value[-3:])
    np.testing.assert_array_equal(after.sd[-3:], before.sd[-3:])
    assert after.sd.mean() > 1.05 * before.sd.mean()


def noise_at_sites(seed, n_sites, as_polygons):
    """Eight rows a site. The target is noise, and the features tell the sites apart."""
    random = np.random.default_rng(seed)
    columns = np.column_stack([1e4 * random.random((n_sites, 2)), random.normal(size=(n_sites, 4))])
    frame = pd.DataFrame(columns.repeat(8, axis=0), columns=["x", "y", "value", "a", "b", "c"])
    if as_polygons:
        frame[["x", "y"]] += 30 * np.tile(np.indices((2, 4)).reshape(2, -1).T, (n_sites, 1))
    else:
        frame["value"] += random.normal(0, 0.1, len(frame))
    return frame


@pytest.mark.parametrize("as_polygons", [False, True])
@pytest.mark.parametrize("split", ["auto", "random"])
def test_noise_at_sites_scores_at_chance_in_new_places(split, as_polygons):
    groups = np.arange(800) // 8 if as_polygons else None
    known, new = noise_at_sites(0, 100, as_polygons), noise_at_sites(1, 500, as_polygons)
    errors, sd = errors_and_sd(fit(known, f"split={split}", groups=groups), new)
    assert np.mean(errors**2) < 1.08 * np.mean((new["value"] - known["value"].mean()) ** 2)
    assert 0.9 < np.mean(np.abs(errors) < 1.96 * sd) < 0.99


def test_another_visit_to_a_known_site_is_predicted_well():
    frame = noise_at_sites(0, 100, as_polygons=False)
    errors, sd = errors_and_sd(fit(frame.drop(index=frame.index[::8]), "split=random"), frame[::8])
    assert errors.std() < 0.13 and sd.mean() < 0.2


def test_copies_of_rows_add_no_confidence():
    frame = survey(0, 400, features=0)
    errors, sd = errors_and_sd(fit(frame[:100], "split.test=0"), frame[100:])
    thrice = errors_and_sd(fit(pd.concat([frame[:100]] * 3), "split.test=0"), frame[100:])
    assert thrice[0].std() == pytest.approx(errors.std(), rel=0.03)
    assert thrice[1].mean() == pytest.approx(sd.mean(), rel=0.1)


@pytest.mark.parametrize("layout", ["a stray row", "two areas"])
def test_far_flung_rows_spoil_nothing(layout):
    frame = survey(0, 1500, features=0)
    near = frame[["x", "y"]].to_numpy() * 1e4 + [5e5, 4e6]
    target = frame["value"].to_numpy() + 4 * frame["x"].to_numpy()
    far = near.copy()
    if layout == "a stray row":
        far[0] = 0
    else:
        far[frame["y"] > 0.5, 1] += 2e6
    expected, found = (effect_of(coords, target, 1100) for coords in (near, far))
    errors = [np.std(target[1100:] - each.held_out.value) for each in (expected, found)]
    assert errors[1] < 1.03 * errors[0]
    assert found.summary(1.0)["terms"][0]["range"] == pytest.approx(1500, rel=0.5)
    assert np.polyfit(frame["x"][1100:], found.held_out.mean, 1)[0] == pytest.approx(4, abs=1.5)
    distances = variogram(found.points(far), target, found.covariance).distance
    assert 3000 < distances.max() * found.frame.extent < 9000


@pytest.mark.parametrize("encoded", [False, True])
def test_partial_dependence_sets_categories_whole(encoded):
    random, effects = np.random.default_rng(0), {"clay": 0.0, "loam": 3.0, "peat": 4.0, "sand": 1.0}
    frame = survey(0, 1500, features=1)
    frame["soil"] = random.choice(list(effects), len(frame), p=[0.1, 0.7, 0.1, 0.1])
    frame["value"] = frame["f0"] + frame["soil"].map(effects) + random.normal(0, 0.1, len(frame))
    if encoded:
        frame = pd.get_dummies(frame, prefix="", prefix_sep="", dtype=float)
    trial = fit(frame)
    curves = partial_dependence(trial, trial.model.method.kriged.mean_function)
    assert curves["feature"].nunique() == 2
    found = curves.dropna(subset="category").set_index("category")["mean"]
    assert (found - found["clay"]).to_dict() == pytest.approx(effects, abs=0.15)
