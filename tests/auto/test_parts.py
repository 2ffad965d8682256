"""The quantile forest, the warps, the folds and the weights, each against a plain calculation."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor

from stargeo.core.quantiles import LEVELS, crps, mean_and_sd, normal_quantiles
from stargeo.core.samples import Samples
from stargeo.learners.ensemble import Ensemble
from stargeo.learners.quantile_forest import LeafLabels, forest_quantiles
from stargeo.likelihoods.bounds import as_given, possible_range
from stargeo.likelihoods.warps import TargetWarp
from stargeo.methods.stacking.folds import Plan, held_rows
from stargeo.methods.stacking.forecasts import Probabilities, Quantiles, Truth
from stargeo.methods.stacking.weights import PRIOR_STRENGTH, Mixture

UNWARPED = Quantiles(TargetWarp("none", 1.0), (-np.inf, np.inf), None)


class Member(SimpleNamespace):
    __hash__ = object.__hash__


def test_quantiles_give_a_skewed_laws_moments_and_crps():
    law = stats.gamma(3)
    quantiles, draws = law.ppf(LEVELS)[None], law.ppf((np.arange(2000) + 0.5) / 2000)
    np.testing.assert_allclose(np.ravel(mean_and_sd(quantiles)), [law.mean(), law.std()], 1e-2)
    expected = np.abs(draws - 4).mean() - np.abs(draws - draws[:, None]).mean() / 2
    assert crps(quantiles, np.array([4.0]))[0] == pytest.approx(expected, rel=1e-2)


def test_forest_quantiles_are_those_of_the_labels_that_share_leaves():
    random = np.random.default_rng(0)
    columns = random.normal(size=(70, 3)).astype(np.float32)
    known, new, target = columns[:50], columns[50:], random.gamma(1, size=50)
    peers = [ExtraTreesRegressor(n, min_samples_leaf=3, random_state=n) for n in (7, 13)]
    forests = [
        LeafLabels.of(Ensemble.from_forest(peer.fit(known, target), 1), known, target)
        for peer in peers
    ]
    leaves = np.hstack([peer.apply(columns) for peer in peers])
    shared = leaves[50:, None] == leaves[:50]
    weights = (shared / shared.sum(axis=1, keepdims=True)).sum(axis=2)
    levels = LEVELS - 1e-6  # The median can fall exactly between two labels.
    expected = [np.quantile(target, levels, weights=w, method="inverted_cdf") for w in weights]
    np.testing.assert_array_equal(forest_quantiles(forests, new), expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_warp_is_undone_rises_and_keeps_zeros(seed):
    values = np.random.default_rng(seed).lognormal(3, 1.5, 200) * (np.arange(200) % 3 >= seed)
    warps = TargetWarp.candidates(values)
    assert len(warps) == 3
    for warp in warps:
        again = warp.undo(warp(values).astype(np.float32))
        np.testing.assert_allclose(again, values, rtol=1e-4, atol=1e-4)
        np.testing.assert_array_equal(again == 0, values == 0)
        far = warp.undo(np.linspace(-20, 20, 99))
        assert (np.diff(far) >= 0).all() and far[-1] < 100 * values.max()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-0.1, 0.5], (-np.inf, np.inf)),
        ([0, 0.3, 1], (0, 1)),
        ([0, 37.3, 100], (0, 100)),
        ([0, 37.3, 60], (0, np.inf)),
        ([5, 95, 101], (0, np.inf)),
    ],
)
def test_the_possible_range_survives_standardising(values, expected):
    offset, scale = np.mean(values), np.std(values)
    encoded = np.float32((np.array(values) - offset) / scale)
    assert possible_range(as_given(encoded, offset, scale)) == expected


@pytest.mark.parametrize(("n_groups", "size"), [(5, 3), (40, 1), (40, 400), (2000, 2)])
def test_folds_keep_groups_whole_and_far_ones_lie_farther(n_groups, size):
    groups = np.repeat(np.arange(n_groups), size)
    points = np.random.default_rng(0).random((n_groups, 3))[groups] * [1, 1, 0]
    rows = Samples(points, points[:, :2], np.zeros(len(groups)), groups=groups)
    plan = Plan.of(rows, len(rows) - size, points, seed=0)
    assert sorted(held_rows(plan.near)) == list(range(len(rows)))
    assert not any(np.isin(groups[f.held], groups[f.train]).any() for f in plan.near + plan.far)
    assert plan.keeps_folds == (size < 400)

    def gap(fold):
        held, train = (np.unique(points[each], axis=0) for each in (fold.held, fold.train))
        return np.linalg.norm(held[:, None] - train, axis=2).min(axis=1).mean()

    if n_groups > 5:
        assert np.mean(list(map(gap, plan.far))) > 1.1 * np.mean(list(map(gap, plan.near)))


def test_a_forecast_is_validated_on_its_later_rows_alone():
    points = np.random.default_rng(0).random((60, 3))
    rows = Samples(points, points[:, :2], np.zeros(60), time=np.repeat([1.0, 2, 3], 20))
    [fold] = Plan.of(rows, 40, points, seed=0).near
    assert rows.time[fold.train].max() < rows.time[fold.held].min()


@pytest.mark.parametrize("forecasts", [UNWARPED, Probabilities()], ids=["values", "classes"])
def test_the_weights_are_the_best_on_a_grid(forecasts):
    random, n = np.random.default_rng(0), 400
    signal = random.normal(size=(n, 3))
    views = [signal + random.normal(0, noise, (n, 3)) for noise in (0.5, 0.9)]
    target = (signal + random.gumbel(size=(n, 3))).argmax(axis=1)
    if forecasts is UNWARPED:
        views, target = [normal_quantiles(v[:, 0], np.full(n, 0.5)) for v in views], signal[:, 0]
    truth, priors = Truth(target, np.ones(n)), np.array([1.0, 0.5])
    unit = min(forecasts.unit(view, truth) for view in views)

    def cost(share):
        loss = forecasts.losses(share * views[0] + (1 - share) * views[1], target).sum() / unit
        return loss + PRIOR_STRENGTH * stats.entropy([share, 1 - share], priors)

    given = {Member(prior=prior): view for prior, view in zip(priors, views, strict=True)}
    found, _ = Mixture.fit(forecasts, given, truth).weights.values()
    assert found == pytest.approx(min(np.linspace(0, 1, 201), key=cost), abs=0.01)


def test_tuning_widens_narrow_intervals_until_they_cover():
    errors = np.random.default_rng(0).standard_t(4, 4000)
    narrow = normal_quantiles(np.zeros(4000), np.full(4000, 0.6))
    tuned = UNWARPED.tuned(narrow, UNWARPED.fit_tuning(narrow, Truth(errors, np.ones(4000)))[None])
    for level in (19, 24):  # the upper ends of intervals of 55% and 95%
        assert tuned[0, level] == pytest.approx(stats.t(4).ppf(LEVELS[level]), rel=0.07)
