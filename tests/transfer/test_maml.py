"""MAML's gradient against finite differences, and the two methods that work by zones."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import stargeo
from stargeo.data.table import from_frame
from stargeo.models import networks
from stargeo.models.building import seeded
from stargeo.training.meta_learning import MetaLearner

SMALL = ["model.depth=2", "model.width=16"]


@pytest.mark.parametrize("model", [networks.dnn, networks.lstm, networks.lstm_attention])
def test_meta_gradient_agrees_with_finite_differences(model):
    with seeded(0):
        network = model(3, 4, 5, depth=2, width=6).double()
        support, query = ((torch.randn(9, 4, 3).double(), torch.randint(5, (9,))) for _ in "sq")
        start = parameters_to_vector(network.parameters()).detach()
        directions = torch.randn(4, len(start)).double()
    learner = MetaLearner(network, functional.cross_entropy, steps=3, rate=0.3)

    def slopes(second_order):
        loss = learner.meta_loss(support, query, second_order)
        gradient = torch.autograd.grad(loss, list(network.parameters()))
        return (directions @ torch.cat([part.flatten() for part in gradient])).numpy()

    def loss_at(weights):
        vector_to_parameters(weights, network.parameters())
        return learner.meta_loss(support, query).item()

    second, first = slopes(True), slopes(False)
    numeric = [(loss_at(start + 1e-7 * d) - loss_at(start - 1e-7 * d)) / 2e-7 for d in directions]
    np.testing.assert_allclose(second, numeric, rtol=1e-5, atol=1e-7)
    assert np.abs(first - numeric).max() > 1e-3


def flipping(n_rows=2400):
    """y = a in the west and -a in the east, so one network for both can do no better than 1."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.random(n_rows), "y": random.random(n_rows)})
    frame["a"] = random.normal(size=n_rows)
    frame["z"] = np.where(frame.x < 0.5, frame.a, -frame.a) + random.normal(0, 0.1, n_rows)
    return frame


def run(frame, folder, *overrides):
    data = from_frame(frame, target="z", task="regression", coords=["x", "y"], features=["a"])
    return stargeo.run(*SMALL, *overrides, folder=folder, data=data)


@pytest.mark.parametrize(
    ("overrides", "most"),
    [
        (["method=svann"], 0.25),
        (
            [
                "method=svann",
                "method.partition=kmeans",
                "method.clusters=4",
                "method.start=scratch",
            ],
            0.45,
        ),
        (["method=maml", "method.meta_steps=75", "method.n_tasks=4"], 0.45),
    ],
)
def test_zones_learn_a_flip_and_survive_saving(tmp_path, overrides, most):
    frame = flipping()
    result = run(frame, tmp_path, *overrides)
    assert (
        result.metrics["test"]["rmse"]
        < most
        < 0.9
        < result.metrics["stages"]["base"]["test"]["rmse"]
    )
    again = stargeo.predict(tmp_path, frame.drop(columns="z")).prediction
    np.testing.assert_allclose(
        again, pd.read_csv(tmp_path / "predictions.csv").prediction, atol=1e-5
    )


def test_meta_training_lowers_the_loss_after_adaptation(tmp_path):
    words = ["method=maml", "method.n_tasks=4", "method.inner_rate=0.03", "method.meta_rate=0.02"]
    before, after = (
        run(flipping(), tmp_path / str(steps), *words, f"method.meta_steps={steps}").metrics["test"]
        for steps in (1, 75)
    )
    assert after["rmse"] < 0.8 * before["rmse"]


@pytest.mark.parametrize(
    "words", [["method=svann", "method.partition=kmeans"], ["method=maml", "method.meta_steps=2"]]
)
def test_a_few_rows_at_one_site(tmp_path, words):
    frame = flipping(12).assign(x=1.0, y=2.0)
    assert np.isfinite(run(frame, tmp_path, *words, "split=random").metrics["test"]["rmse"])
