"""Sharing, the moderator, and users' own modules."""

import numpy as np
import pandas as pd
import pytest
import torch

import stargeo
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.models.branches import layers_of

PAPER = ["method.search=paper", "method.max_depth=2", "model.depth=5", "model.width=16"]


def corner_data(visible=False):
    """The east has another slope, and its north has yet another."""
    random = np.random.default_rng(0)
    x, y, a, b = *random.random((2, 4000)), *random.uniform(-1, 1, (2, 4000))
    slope = np.where(x < 0.75, 1, np.where(y < 0.75, -1, -2.5))
    frame = pd.DataFrame({"x": x, "y": y, "a": a, "b": b + 3 * slope * visible})
    frame["target"] = slope * a + random.normal(0, 0.1, 4000)
    return from_frame(frame, name="corner", target="target", task="regression", coords=["x", "y"])


def fit(*overrides, **options):
    return load_and_fit(stargeo.compose(*overrides), Log(), corner_data(**options))


@pytest.mark.parametrize(
    ("model", "n_shared"),
    [
        ([], 3),
        (["model._target_=star.own_models.Residual", "training.epochs=10"], 1),
        (["model._target_=star.own_models.chain", "+model.hidden=20", "training.epochs=10"], 3),
    ],
)
def test_shared_layers_are_the_base_networks_own_and_unchanged(model, n_shared):
    alone = fit("method=base", *PAPER[2:], *model).model.method.learner.state()
    tree = fit(*PAPER, *model).model.method.tree
    assert len(tree.leaves) > 1
    np.testing.assert_equal(tree.root.state(), alone)
    for branch in tree.branches:
        pairs = list(zip(layers_of(branch.module), layers_of(tree.root.module), strict=True))
        assert [own is shared for own, shared in pairs] == [i < n_shared for i in range(len(pairs))]
        assert not torch.equal(pairs[-1][0].weight, pairs[-1][1].weight)


def test_one_pass_through_shared_layers_equals_each_branch_in_full():
    trial = fit(*PAPER, "method.shrink_beta=true")
    tree, features = trial.model.method.tree, trial.val.features
    assert len({tree.nodes[leaf].n_shared for leaf in tree.leaves}) == 2
    with torch.no_grad():
        full = [branch.module(torch.from_numpy(features)) for branch in tree.branches]
    shared = tree.all_outputs(features)
    np.testing.assert_allclose(shared, torch.stack(full, dim=1), atol=1e-4)


def test_the_moderator_starts_at_the_average_and_never_sees_the_location():
    trial = fit("method=star_m", "model.width=16")
    method, val = trial.model.method, trial.val
    moved = trial.model.samples(trial.data.features.iloc[trial.rows(2)], val.coords[::-1])
    np.testing.assert_array_equal(method.predict(moved).outputs, method.predict(val).outputs)
    method.moderator = method._new_moderator()
    average = method.tree.all_outputs(val.features).mean(axis=1)
    np.testing.assert_allclose(method.predict(val).outputs, average, atol=1e-5)


def test_the_moderator_learns_which_branch_suits_a_row():
    """Branches from regions that look alike are carried to data in which the regions show."""
    method = fit("method=star_m", "model.width=16").model.method
    there = fit("method=base", "training.epochs=1", visible=True)

    def error():
        return np.std(method.predict(there.val).outputs[:, 0] - there.val.target)

    before = error()
    method.adapt(there.train, there.val)
    assert error() < 0.4 * before


def test_a_module_with_the_wrong_outputs_is_refused():
    with pytest.raises(stargeo.StargeoError, match=r"to \(2, 1\), not \(2, 2\)"):
        fit("model._target_=star.own_models.too_wide")
