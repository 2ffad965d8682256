"""The fused kernels against autograd in float64."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import Tensor, nn

from stargeo.models import networks
from stargeo.models.building import seeded
from stargeo.training import (
    CrossEntropy,
    Examples,
    Gls,
    Job,
    Loss,
    Mixture,
    SquaredError,
    TrainingSettings,
    forward,
)
from stargeo.training.autograd import AutogradEngine
from stargeo.training.fused import FusedEngine
from stargeo.training.plan import plan_for

FUSED = TrainingSettings(engine="fused")
MODELS = ["table", "flattened", "snapshot", "lstm", "lstm_attention", "moderator"]
LOSSES = ["classes", "squares", "gls", "mixed_classes", "mixed_squares"]


def random_network(
    model: str, n_outputs: int, random: np.random.Generator, width: int | None = None
) -> tuple[nn.Sequential, tuple[int, ...]]:
    n_features, depth, n_steps = (
        int(random.integers(*ends)) for ends in [(1, 40), (1, 4), (2, 11)]
    )
    width = width or int(random.integers(1, 24))
    n_steps = 1 if model == "table" else n_steps
    sizes = n_features, n_steps, n_outputs, depth, width
    with seeded(int(random.integers(1000))), torch.no_grad():
        if model == "moderator":
            network = networks.moderator(n_features, n_steps, 1, n_outputs, width)
        elif model.startswith("lstm"):
            network = getattr(networks, model)(*sizes)
        else:
            network = networks.dnn(*sizes, snapshot=2 if model == "snapshot" else None)
        for tensor in network.parameters():  # Some start at zero, which would hide mistakes.
            tensor += torch.randn_like(tensor) * 0.3 / tensor.shape[-1] ** 0.5
    return network, (n_features,) if model == "table" else (n_steps, n_features)


def random_loss(name: str, n_rows: int, random: np.random.Generator) -> tuple[Loss, int]:
    n_scores = int(random.integers(2, 19)) if name.endswith("classes") else 1
    target = random.normal(size=n_rows).astype(np.float32)
    if name == "gls":
        shape = n_rows, int(random.integers(1, 22))
        neighbours = random.integers(n_rows, size=shape, dtype=np.int32)
        return Gls(target, neighbours, random.normal(size=shape).astype(np.float32)), 1
    labels = random.integers(n_scores, size=n_rows)
    loss = CrossEntropy(labels) if n_scores > 1 else SquaredError(target)
    if not name.startswith("mixed"):
        return loss, n_scores
    branches = random.normal(size=(n_rows, random.integers(1, 5), n_scores)).astype(np.float32)
    return Mixture(branches, loss), branches[0].size


def true_losses(outputs: Tensor, loss: Loss) -> Tensor:
    """Each row's loss, straight from its definition."""
    match loss:
        case Mixture(branches, inner):
            return true_losses(
                (outputs.view(branches.shape) * torch.tensor(branches)).sum(1), inner
            )
        case CrossEntropy(labels):
            return -outputs.log_softmax(1)[range(len(labels)), labels]
        case SquaredError(target):
            return (outputs[:, 0] - torch.tensor(target)) ** 2
    residuals = torch.tensor(loss.target) - outputs[:, 0]
    return (torch.tensor(loss.weights) * residuals[loss.neighbours]).sum(1) ** 2


def assert_agrees(network: nn.Module, examples: Examples, tolerance: float = 2e-5) -> None:
    exact = copy.deepcopy(network).double()
    outputs = exact(torch.tensor(examples.features).double())
    loss = true_losses(outputs, examples.loss)[examples.rows].mean()
    loss.backward()

    expected = outputs.detach().numpy()
    found = forward(network, examples.features, FUSED)
    np.testing.assert_allclose(found, expected, atol=tolerance * max(abs(expected).max(), 1))

    plan = plan_for(network, examples.features.shape[1:])
    engine = FusedEngine(plan, Job(network, examples, None, 0), 0.0, lambda: 2)
    assert engine.evaluate(examples.rows) == pytest.approx(loss.item(), rel=tolerance, abs=1e-6)
    assert engine.descend(examples.rows[None], np.zeros(1)) == engine.evaluate(examples.rows)
    gradient = engine.gradients.reshape(-1, plan.n_weights).sum(0) / len(examples.rows)
    truths = dict(zip(network.parameters(), (t.grad for t in exact.parameters()), strict=True))
    scale = max(truth.abs().max().item() for truth in truths.values())
    for tensor, view in plan.views(gradient):
        np.testing.assert_allclose(view, truths.pop(tensor), atol=tolerance * scale + 1e-9)
    assert not truths


def random_case(
    model: str, loss_name: str, seed: int, n_rows: int, width: int | None = None
) -> tuple[nn.Sequential, Examples]:
    random = np.random.default_rng([seed, MODELS.index(model), LOSSES.index(loss_name)])
    loss, n_outputs = random_loss(loss_name, n_rows + 9, random)
    network, shape = random_network(model, n_outputs, random, width)
    features = random.normal(size=(n_rows + 9, *shape)).astype(np.float32)
    return network, Examples(features, loss, random.permutation(n_rows + 9)[:n_rows])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("model", MODELS)
def test_random_shapes_with_ragged_tiles(model, loss):
    for seed, n_rows in enumerate([1, 17, 64, 65, 333, 700]):
        assert_agrees(*random_case(model, loss, seed, n_rows))


@pytest.mark.parametrize("width", [1, 2, 3, 64, 131, 512])
@pytest.mark.parametrize("model", ["table", "lstm_attention"])
def test_narrow_and_wide(model, width):
    assert_agrees(*random_case(model, "classes", 0, 20, width))


def test_thousands_of_features():
    random = np.random.default_rng(0)
    features = random.normal(size=(70, 3001)).astype(np.float32)
    with seeded(0):
        network = networks.dnn(3001, 1, 1, 2, 8)
    assert_agrees(network, Examples(features, SquaredError(features[:, 0]), np.arange(70)))


@pytest.mark.parametrize("scale", [0.0, 1e-30, 1e2, 1e6])
@pytest.mark.parametrize("model", ["table", "lstm", "lstm_attention"])
def test_extreme_inputs(model, scale):
    network, examples = random_case(model, "classes", 1, 100)
    examples.features[:] *= scale
    assert_agrees(network, examples, tolerance=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_every_trunk_and_tail(model):
    network, examples = random_case(model, "classes", 2, 90)
    for cut in range(len(network)):
        with torch.no_grad():
            inputs = network[:cut](torch.tensor(examples.features)).numpy()
        assert forward(network[:cut], examples.features, FUSED) == pytest.approx(inputs, abs=2e-5)
        assert_agrees(network[cut:], Examples(inputs, examples.loss, examples.rows))


def test_a_network_that_ends_in_a_relu():
    network, examples = random_case("table", "classes", 3, 90)
    network[-1].relu = True
    assert_agrees(network, examples)


@pytest.mark.parametrize("model", MODELS)
def test_a_row_does_not_depend_on_the_others(model):
    network, examples = random_case(model, "classes", 4, 500)
    together = forward(network, examples.features, FUSED)
    examples.features[0] = np.nan
    rows = np.array([0, 400, 7, 7, 123])
    apart = forward(network, examples.features, FUSED, rows)
    assert np.isnan(apart[0]).all()
    np.testing.assert_array_equal(apart[1:], together[rows[1:]])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("model", ["table", "lstm_attention"])
def test_steps_match_torch_adamw(model, loss):
    network, examples = random_case(model, loss, 5, 600)
    twin = copy.deepcopy(network)
    plan = plan_for(network, examples.features.shape[1:])
    ours = FusedEngine(plan, Job(network, examples, None, 0), 0.5, lambda: 2)
    theirs = AutogradEngine(Job(twin, examples, None, 0), 0.5, "cpu")
    for batches in examples.rows.reshape(2, 3, 100):
        rates = np.array([0.002, 0.01, 0.005])
        assert ours.descend(batches, rates) == pytest.approx(theirs.descend(batches, rates), 1e-4)
    for engine in ours, theirs:
        engine.finish(engine.weights())
    for found, expected in zip(network.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)


def test_on_a_cpu_without_wide_vectors():
    check = f"""
import runpy
tests = runpy.run_path({__file__!r})
from stargeo.training.kernels.simd import LANES
assert LANES == 16
for model in tests["MODELS"]:
    for loss in tests["LOSSES"]:
        tests["assert_agrees"](*tests["random_case"](model, loss, 0, 150))
"""
    subprocess.run(
        [sys.executable, "-c", check], env={**os.environ, "NUMBA_CPU_NAME": "generic"}, check=True
    )
