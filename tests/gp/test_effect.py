"""The spatial effect, from coordinates to calibrated predictions."""

import numpy as np
import pytest
import torch
from pyproj import Geod
from scipy.spatial.distance import cdist

from stargeo.core import compiled
from stargeo.core.space import Space
from stargeo.gp.effect import EffectSettings, SpatialEffect
from stargeo.gp.estimation import Family
from stargeo.training import Examples, Gls, Job
from stargeo.training.autograd import AutogradEngine

PLAIN = Family("exponential", False, 1)


def fitted(coords, target, n_train, space=None, family=PLAIN, neighbours=20, means=None):
    space = (space or Space()).centred_on(coords)
    effect = SpatialEffect(
        space, EffectSettings(neighbours, 40, family, None if means is None else False)
    )
    mean, plain = means or (np.zeros(len(target)), None)
    effect.locate(coords, n_train)
    effect.fit(target - mean)
    return effect, effect.condition(target, mean, plain)


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def survey():
    """Sites on the unit square, and a field of range 0.1 and variance 1 with a nugget of 0.1."""
    random = np.random.default_rng(0)
    coords = random.random((3000, 2))
    matrix = np.exp(-cdist(coords, coords) / 0.1) + 0.1 * np.eye(3000)
    return coords, np.linalg.cholesky(matrix) @ random.normal(size=3000), matrix


def test_graph_form_of_the_loss_is_the_matrix_form(survey):
    coords, target = survey[0][:60], survey[1][:60]
    effect, _ = fitted(coords, target, 45, neighbours=60)
    points = effect.points(coords)
    matrix = effect.covariance.at(points[:, None] - points) + effect.covariance.nugget * np.eye(60)
    features, network = coords.astype(np.float32), torch.nn.Linear(2, 1)
    errors = target - network(torch.from_numpy(features)).detach().numpy()[:, 0]
    loss = Gls(target.astype(np.float32), *effect.decorrelation())
    train, val = (Examples(features, loss, rows) for rows in (effect.train_rows, effect.val_rows))
    of_train, of_all = (errors[:n] @ np.linalg.solve(matrix[:n, :n], errors[:n]) for n in (45, 60))
    for examples, expected in (train, of_train), (val, of_all - of_train):
        engine = AutogradEngine(Job(network, train, examples, 0), 0.0, "cpu")
        assert engine.evaluate(examples.rows) * len(examples.rows) == pytest.approx(
            expected, rel=1e-4
        )


def test_predictions_match_the_true_model_and_intervals_cover(survey):
    coords, target, matrix = survey
    effect, held_out = fitted(coords[:2000], target[:2000], 1200, family=Family())
    estimate = effect.predict(coords[2000:], np.zeros(1000))
    errors = target[2000:] - estimate.value
    best = matrix[2000:, :2000] @ np.linalg.solve(matrix[:2000, :2000], target[:2000])
    assert rmse(errors) < 1.02 * rmse(target[2000:] - best)
    assert 0.93 <= np.mean(np.abs(errors) < 1.96 * estimate.sd) <= 0.97
    # Had the validation rows seen their own targets, they would beat the test rows.
    assert rmse(target[1200:2000] - held_out.value) > rmse(errors)


def test_intervals_follow_noise_that_varies_in_space(survey):
    coords, field, _ = survey
    noisy = coords[:, 0] > 0.5
    target = field + 2 * noisy * np.random.default_rng(1).standard_t(5, 3000)
    estimate = fitted(coords[:2000], target[:2000], 1200)[0].predict(coords[2000:], np.zeros(1000))
    covered = np.abs(target[2000:] - estimate.value) < 1.96 * estimate.sd
    for side in noisy[2000:], ~noisy[2000:]:
        assert 0.91 < covered[side].mean() < 0.985


@pytest.mark.parametrize("validate_far", [True, False])
def test_a_mean_that_fails_far_from_the_data_gives_way_to_the_plain_fit(survey, validate_far):
    coords, field, _ = survey
    rows = np.argsort(coords[:, 0] > 0.5) if validate_far else np.arange(3000)
    coords, target = coords[rows], field[rows]
    ruined = 6 * np.sin(3 * coords[:, 0])  # smooth, so kriging hides it near the data
    effect, held_out = fitted(coords, target, 1500, means=(ruined, np.zeros(3000)))
    assert rmse(target[1500:] - held_out.value) < 1.03 * rmse(target[1500:])
    far = effect.predict(np.array([[30.0, 30.0]]), np.array([6.0]), np.zeros(1))
    assert abs(far.value[0]) < 0.5


def test_a_better_mean_is_used_far_from_the_data(survey):
    coords, field, _ = survey
    signal = np.random.default_rng(1).normal(size=3000)
    effect, _ = fitted(coords, signal + field, 2000, means=(signal, signal / 2))
    far = effect.predict(np.full((2, 2), 30.0), np.array([0.0, 2.0]), np.array([0.0, 1.0]))
    assert far.value[1] - far.value[0] == pytest.approx(2, abs=0.25)  # the plain fit says 1


def test_units_and_origin_of_a_grid_change_nothing(survey):
    coords = np.random.default_rng(0).permutation(np.indices((25, 25)).reshape(2, -1).T) / 25
    target = survey[1][cdist(coords, survey[0]).argmin(axis=1)]
    first, expected = fitted(coords, target, 400, family=Family())
    second, found = fitted(coords * 3048.0 + [5e5, 4e6], target, 400, family=Family())
    np.testing.assert_allclose(found.value, expected.value, atol=1e-6)
    [before, *_], [after, *_] = first.summary(1.0)["terms"], second.summary(10.0)["terms"]
    assert after["range"] == pytest.approx(3048 * before["range"])
    assert after["variance"] == pytest.approx(100 * before["variance"])


@pytest.mark.parametrize("centre", [(10, 0), (180, 70), (-60, -89.9)])
def test_ranges_are_metres_anywhere_on_the_globe(survey, centre):
    metres, target = (survey[0][:800] - 0.5) * 1e5, survey[1][:800]
    bearing, distance = np.degrees(np.arctan2(*metres.T)), np.hypot(*metres.T)
    lon, lat, _ = Geod(ellps="WGS84").fwd(*np.tile(centre, (800, 1)).T, bearing, distance)
    globe, _ = fitted(np.column_stack([lon, lat]), target, 800, Space(geographic=True))
    plane, _ = fitted(metres, target, 800)
    expected = plane.summary(1.0)["terms"][0]["range"]
    assert globe.summary(1.0)["terms"][0]["range"] == pytest.approx(expected, rel=0.03)


def test_threads_and_other_rows_change_nothing(survey, monkeypatch):
    coords, target, _ = survey
    values = []
    for threads, rows in (1, slice(None)), (3, slice(-1, None)):
        monkeypatch.setattr(compiled, "n_threads", lambda threads=threads: threads)
        effect, _ = fitted(coords, target, 2500)
        values.append(effect.predict(coords[rows] + 0.01, np.zeros(3000)[rows]).value[-1])
    assert values[0] == pytest.approx(values[1], abs=1e-13)


def awkward():
    random = np.random.default_rng(0)
    square, noise = random.random((200, 2)), random.normal(size=200)
    return {
        "many rows at few sites": (square[random.integers(5, size=200)], noise, 150),
        "one site": (np.ones((200, 2)), noise, 150),
        "a line": (np.outer(square[:, 0], [1, 2]), noise + 3 * square[:, 0], 150),
        "fewer rows than neighbours": (square[:8], noise[:8], 6),
        "one training row": (square[:2], noise[:2], 1),
        "no validation rows": (square, noise, 200),
        "a constant target": (square, np.zeros(200), 150),
        "no noise": (square, np.sin(square[:, 0]), 150),
        "exact copies": (np.tile(square[:50], (4, 1)), np.tile(noise[:50], 4), 150),
        "one far site": (np.vstack([[1e6, 1e6], square[1:]]), noise, 150),
    }


@pytest.mark.parametrize("case", awkward().values(), ids=awkward())
def test_awkward_layouts_give_sane_intervals(case):
    effect, _ = fitted(*case, family=Family())
    coords = np.vstack([case[0], case[0] + [0.3, -0.2], [[1e4, 0]]])
    estimate = effect.predict(coords, np.zeros(len(coords)))
    assert np.abs(estimate.value).max() < 10
    assert (estimate.sd > 0).all() and estimate.sd.max() < 100
