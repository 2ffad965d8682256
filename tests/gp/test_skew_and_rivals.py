"""The skewed law and the linear means, against known laws, dense algebra and planted data."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import stargeo
from stargeo.core.quantiles import at_levels, mean_and_sd
from stargeo.core.samples import Samples
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.gp.blend import Estimate
from stargeo.gp.covariance import Covariance, Term
from stargeo.gp.estimation import Family, choose
from stargeo.gp.nngp import Nngp
from stargeo.likelihoods import Gaussian
from stargeo.methods.interface import Scaling
from stargeo.methods.kriging.rivals import fit_rivals, shares
from stargeo.methods.kriging.skew import Skew
from stargeo.training import Examples, Gls, TrainingSettings

LEVELS = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
OFFSET, SCALE = 7.0, 3.0
SCALING = Scaling([], np.zeros(0), np.zeros(0), OFFSET, SCALE)


def evidence(values, means):
    """Standardised labels, and a normal estimate of them that has one sd for all."""
    n, standard = len(values), (means - OFFSET) / SCALE
    rows = Samples(np.zeros((n, 0)), np.zeros((n, 2)), np.float32((values - OFFSET) / SCALE))
    return rows, Estimate(standard, standard, np.full(n, np.std(values - means) / SCALE))


def field(random, coords, reach):
    return np.linalg.cholesky(np.exp(-cdist(coords, coords) / reach)) @ random.normal(
        size=len(coords)
    )


@pytest.mark.parametrize("shape", [stats.gamma(4), stats.lognorm(0.6)], ids=["gamma", "log-normal"])
def test_the_law_finds_known_quantiles_and_keeps_the_mean(shape):
    random = np.random.default_rng(0)
    means = random.uniform(3, 20, 1000)
    rows, unseen = evidence(means * shape.rvs(1000, random) / shape.mean(), means)
    quantiles = Skew.chosen(rows, unseen, SCALING).quantiles(unseen) * SCALE + OFFSET
    true_levels = shape.cdf(at_levels(quantiles, LEVELS) / means[:, None] * shape.mean())
    assert np.abs(true_levels - LEVELS).mean(axis=0).max() < 0.03
    np.testing.assert_allclose(mean_and_sd(quantiles)[0], means)


def test_the_law_gives_zeros_their_share():
    random = np.random.default_rng(0)
    means = random.choice([1.0, 30.0], 1000)
    events = random.poisson(means**0.5 / 2)  # Tweedie's law: a sum of some gamma amounts
    rows, unseen = evidence(random.gamma(events, 2 * means**0.5), means)
    quantiles = Skew.chosen(rows, unseen, SCALING).quantiles(unseen) * SCALE + OFFSET
    zeros = (at_levels(quantiles, np.arange(0.005, 1, 0.01)) < 1e-9).mean(axis=1)
    for mean in 1, 30:
        assert zeros[means == mean].mean() == pytest.approx(np.exp(-(mean**0.5) / 2), abs=0.15)
    assert quantiles.min() > -1e-9


@pytest.mark.parametrize("level", [0, 15, 100], ids=["signed", "normal amounts", "far from zero"])
def test_errors_that_are_not_skewed_keep_the_normal_law(level):
    random = np.random.default_rng(0)
    means = level + random.uniform(-5, 5, 1000)
    assert Skew.chosen(*evidence(means + random.normal(0, 2, 1000), means), SCALING) is None


def test_a_validation_target_has_no_say_in_its_own_law():
    random = np.random.default_rng(0)
    means, is_first = random.uniform(3, 20, 200), np.arange(200) < 100
    rows, unseen = evidence(means * random.gamma(4, 1 / 4, 200), means)
    law = Skew.chosen(rows, unseen, SCALING)
    before = law.crossed(rows, unseen, is_first).quantiles(unseen)
    rows.target[:20] *= 3
    after = law.crossed(rows, unseen, is_first).quantiles(unseen)
    np.testing.assert_array_equal(after[is_first], before[is_first])
    assert not np.allclose(after[~is_first], before[~is_first], rtol=0.01)


def test_the_linear_means_are_dense_gls_of_the_amounts_and_of_their_logs():
    random, n = np.random.default_rng(0), 60
    points, features = random.random((n, 2)), np.float32(random.normal(size=(n, 2)))
    amounts = 10 * np.exp(features @ [0.4, -0.3] + 0.05 * field(random, points, 0.5))
    rows = Samples(features, points, np.float32((amounts - OFFSET) / SCALE))
    factor = Nngp.build(points, n).factor(Covariance((Term("exponential", 1, 0.5),), 1e-3))
    part = Examples(features, Gls(rows.target, *factor), np.arange(n))
    shape = {"n_features": 2, "n_steps": 1, "likelihood": Gaussian(), "scaling": SCALING}
    setup = SimpleNamespace(**shape, seed=0, training=TrainingSettings())
    design = np.column_stack([np.ones(n), features])
    solved = np.linalg.solve(np.exp(-cdist(points, points) / 0.5) + 1e-3 * np.eye(n), design)
    rivals = fit_rivals(setup, rows, [part])
    for rival, values in zip(rivals, (rows.target, np.log(amounts)), strict=True):
        slopes = np.linalg.solve(design.T @ solved, solved.T @ values)[1:]
        np.testing.assert_allclose(rival.coefficients[1:, 0], slopes, rtol=0.01)
    assert np.std(rivals[1].at(rows) - rows.target) < 0.15 * rows.target.std()


def test_shares_follow_strong_evidence_and_are_equal_without_any():
    slopes = np.array([0.9, -0.4, 0.6])
    np.testing.assert_allclose(shares(slopes, np.zeros((3, 3))), 1 / 3)
    np.testing.assert_allclose(shares(slopes, 1e6 * np.eye(3)), [0.6, 0, 0.4], atol=1e-3)


def test_a_small_rough_field_is_not_taken_for_a_smooth_one():
    for seed in range(8):
        random = np.random.default_rng(seed)
        points = random.random((60, 2))
        values = field(random, points, 0.2) + 0.3 * random.normal(size=60)
        assert choose(Nngp.build(points, 20), values, Family()).terms[0].kind == "exponential"


@pytest.mark.parametrize("n", [120, 1200], ids=["cross-fitted", "validated"])
def test_amounts_that_features_multiply(n):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((n + 400, 2)), columns=["x", "y"])
    features = pd.DataFrame(random.normal(size=(len(frame), 8))).add_prefix("f")
    true_mean = 50 * np.exp(0.25 * features.sum(axis=1).to_numpy())
    frame["value"] = true_mean * random.gamma(16, 1 / 16, len(frame))
    data = from_frame(frame.join(features)[:n], target="value", coords=["x", "y"])
    config = stargeo.compose("method=nn_gls", "training.epochs=30", "model.depth=2", "split.test=0")
    model = load_and_fit(config, Log(), data).model
    answer = model.predict(model.samples(features[n:], frame[["x", "y"]][n:].to_numpy()))
    assert model.method.summary()["linear_share"] > 0.5
    assert np.median(np.abs(answer["mean"] / true_mean[n:] - 1)) < 0.08
    # The interval holds at low levels as at high ones, which one normal law cannot do.
    inside = frame["value"][n:].between(answer["lower"], answer["upper"])
    assert inside.groupby(true_mean[n:] > 50).mean().between(0.89, 0.99).all()
    assert answer["lower"].min() >= 0 and model.method.bounds == (0, np.inf)
