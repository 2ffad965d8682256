"""The exact GP against scikit-learn, finite differences and refitting."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from stargeo.gp.exact import ExactGp, log_likelihood, most_probable
from stargeo.gp.exact_kernel import KernelPrior, place_columns

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.random((60, 3))
INPUTS = np.hstack([RANDOM.normal(size=(60, 2)), place_columns(POINTS)])
VALUES = RANDOM.normal(size=(60, 2))
PRIOR = KernelPrior.of(2, has_place=True)
DRAW = RANDOM.normal(0, 0.5, PRIOR.loadings.shape[1])
KERNEL = PRIOR.kernel(DRAW, INPUTS.shape[1])


def test_place_columns_keep_distances():
    columns = place_columns(POINTS)
    found, expected = (np.linalg.norm(each - each[0], axis=1) for each in (columns, POINTS))
    np.testing.assert_allclose(found, expected)


def test_it_predicts_and_scores_as_scikit_learn_does():
    features, kernel = INPUTS[:, :2], KernelPrior.of(2, has_place=False).kernel(DRAW[:6], 2)
    [term] = kernel.terms
    same = term.variance * kernels.Matern(term.lengths * np.sqrt(3), nu=1.5)
    same += 1 + kernel.linear * kernels.DotProduct(0, "fixed") + kernels.WhiteKernel(kernel.nugget)
    peer = GaussianProcessRegressor(same, alpha=0, optimizer=None).fit(features[:40], VALUES[:40])
    mean, sd = peer.predict(features[40:], return_std=True)
    found = ExactGp(kernel, features[:40], VALUES[:40]).predict(features[40:])
    np.testing.assert_allclose(found, np.column_stack([mean, sd[:, 0]]), atol=1e-8)
    height = log_likelihood(kernel, features[:40], VALUES[:40])[0] - 40 * np.log(2 * np.pi)
    assert height == pytest.approx(peer.log_marginal_likelihood_value_)


def test_slopes_and_information_match_finite_differences():
    def moved(step):
        return PRIOR.kernel(DRAW + step, INPUTS.shape[1])

    def covariance(kernel):
        return kernel.between(INPUTS, INPUTS) + kernel.nugget * np.eye(len(INPUTS))

    steps = 1e-5 * np.eye(len(DRAW))
    heights = [[log_likelihood(moved(s * k), INPUTS, VALUES)[0] for k in (1, -1)] for s in steps]
    _, slopes, information = log_likelihood(KERNEL, INPUTS, VALUES)
    np.testing.assert_allclose(PRIOR.loadings.T @ slopes, np.dot(heights, [1, -1]) / 2e-5, 1e-3)

    precision = np.linalg.inv(covariance(KERNEL))
    changes = [(covariance(moved(s)) - covariance(moved(-s))) / 2e-5 for s in steps]
    changes = np.array(changes) @ precision @ VALUES
    expected = np.einsum("irc,rs,jsc->ij", changes, precision, changes) / 2
    np.testing.assert_allclose(
        PRIOR.loadings.T @ information @ PRIOR.loadings, expected, 1e-3, 1e-4
    )


def test_leaving_groups_out_equals_refitting_without_them():
    groups = np.append(np.arange(20), RANDOM.integers(20, 30, 40))
    found = ExactGp(KERNEL, INPUTS, VALUES).leave_one_out(groups)
    for own in (groups == group for group in np.unique(groups)):
        expected = ExactGp(KERNEL, INPUTS[~own], VALUES[~own]).predict(INPUTS[own])
        np.testing.assert_allclose(found[own], expected, atol=1e-8)


def test_the_mode_finds_the_planted_feature_and_noise():
    features = RANDOM.normal(size=(200, 3))
    values = np.sin(2 * features[:, :1]) + RANDOM.normal(0, 0.2, (200, 1))
    prior = KernelPrior.of(3, has_place=False)
    kernel = prior.kernel(most_probable(prior, [(features, values)]), 3)
    used, *idle = kernel.terms[0].lengths
    assert 4 * used < min(idle)
    assert np.sqrt(kernel.nugget) == pytest.approx(0.2, rel=0.2)
