"""Each family against torch's own losses, distributions and autograd."""

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal
from torch.nn import functional

from stargeo.likelihoods import likelihood_for
from stargeo.training import Examples, Job
from stargeo.training.autograd import AutogradEngine

N_ROWS = 40


class Values:
    likelihood = likelihood_for("regression", 1)
    target = np.random.default_rng(0).gamma(2.0, size=N_ROWS)

    def distribution(self, outputs, sd=1.0):
        return Normal(outputs[:, 0], sd)

    def expected(self, outputs):
        return self.distribution(outputs).mean[:, None]

    def observed(self):
        return self.target[:, None]

    def losses(self, outputs):
        return functional.mse_loss(outputs[:, 0], torch.tensor(self.target), reduction="none")


class Classes:
    likelihood = likelihood_for("classification", 4)
    target = np.random.default_rng(0).choice(4, N_ROWS, p=[0.1, 0.2, 0.3, 0.4])

    def distribution(self, outputs, sd=None):
        return Categorical(logits=outputs)

    def expected(self, outputs):
        return self.distribution(outputs).probs

    def observed(self):
        return np.eye(4)[self.target]

    def losses(self, outputs):
        return functional.cross_entropy(outputs, torch.tensor(self.target), reduction="none")


@pytest.fixture(params=[Values, Classes])
def family(request):
    return request.param()


@pytest.fixture
def outputs(family):
    return np.random.default_rng(1).normal(0, 3, (N_ROWS, family.likelihood.n_outputs))


def negative_log_likelihood(family, outputs, sd=1.0):
    return -family.distribution(outputs, sd).log_prob(torch.tensor(family.target))


def test_every_form_of_the_loss_is_torchs(family, outputs):
    likelihood, target = family.likelihood, family.target
    truth = family.losses(torch.tensor(outputs)).numpy()
    np.testing.assert_allclose(likelihood.row_losses(outputs, target), truth)
    found = likelihood.torch_loss(torch.tensor(outputs), torch.tensor(target))
    assert found.item() == pytest.approx(truth.mean())
    # An engine scores a network that passes its inputs on as they are.
    network = torch.nn.PReLU(init=1.0)
    examples = Examples(outputs, likelihood.loss(target), np.arange(N_ROWS))
    engine = AutogradEngine(Job(network, examples, None, 0), 0.0, "cpu")
    assert engine.evaluate(examples.rows) == pytest.approx(truth.mean(), rel=1e-5)


def test_gradient_and_curvature_are_autograds(family, outputs):
    def total(values):
        return negative_log_likelihood(family, values).sum()

    at, given = torch.tensor(outputs), outputs.copy()
    slope = torch.autograd.functional.jacobian(total, at)
    bend = torch.einsum("roro->ro", torch.autograd.functional.hessian(total, at))
    np.testing.assert_allclose(family.likelihood.gradient(given, family.target), slope, atol=1e-12)
    np.testing.assert_allclose(family.likelihood.curvature(given), bend, atol=1e-12)
    np.testing.assert_array_equal(given, outputs)


def test_the_inverse_link_and_its_squared_errors(family, outputs):
    truth = family.expected(torch.tensor(outputs)).numpy()
    np.testing.assert_allclose(family.likelihood.inverse_link(outputs), truth)
    errors = family.likelihood.squared_errors(outputs, family.target)
    np.testing.assert_allclose(errors, ((truth - family.observed()) ** 2).sum(axis=1))


def test_the_dispersion_turns_a_fall_in_loss_into_a_log_likelihood_ratio(family, outputs):
    before, after = torch.tensor(outputs), torch.tensor(outputs / 2)
    mean_loss = family.losses(before).mean().item()
    fall = (family.losses(before) - family.losses(after)) / family.likelihood.dispersion(mean_loss)
    worse, better = (negative_log_likelihood(family, o, mean_loss**0.5) for o in (before, after))
    np.testing.assert_allclose(fall, worse - better, atol=1e-9)


def test_the_constant_is_where_the_loss_is_flat_and_does_not_beat_itself(family):
    likelihood, target = family.likelihood, family.target
    constant = torch.tensor(likelihood.constant(target), requires_grad=True)
    outputs = constant.expand(N_ROWS, -1)
    family.losses(outputs).mean().backward()
    np.testing.assert_allclose(constant.grad, 0, atol=1e-12)
    assert not likelihood.beats_constant(outputs.detach().numpy(), target)
    assert likelihood.beats_constant(family.observed(), target)


def test_a_class_without_rows_and_extreme_logits_stay_finite():
    likelihood, target = Classes.likelihood, np.array([0, 0, 2])
    constant = likelihood.constant(target)
    assert np.isfinite(constant).all()
    shares = likelihood.inverse_link(constant[None])
    np.testing.assert_allclose(shares[0], [2 / 3, 0, 1 / 3, 0], atol=1e-3)
    logits = np.tile(np.float32([1e4, 0, -1e4, 0]), (3, 1))
    np.testing.assert_allclose(likelihood.row_losses(logits, target), [0, 0, 2e4])
    np.testing.assert_allclose(likelihood.gradient(logits, target)[2], [1, 0, -1, 0])


def test_values_are_standardised_by_the_training_rows_alone():
    likelihood, train = Values.likelihood, 5e7 + 1e3 * Values.target
    encoded = likelihood.encode(train, *likelihood.scaling(train, val=-train))
    assert (encoded.mean(), encoded.std()) == pytest.approx((0, 1), abs=1e-6)
