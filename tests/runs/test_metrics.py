import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm
from sklearn import metrics as reference

from stargeo.inference.answer import VALUE, Answer
from stargeo.inference.laws import Normal
from stargeo.scoring import metrics


@pytest.mark.parametrize("seed", range(4))
def test_class_scores_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth, predicted = random.choice([0, 1, 2, 5], 60), random.choice([0, 1, 3, 5], 60)
    assert metrics.classification_scores(metrics.confusion(truth, predicted, 7)) == pytest.approx(
        {
            "f1_weighted": reference.f1_score(truth, predicted, average="weighted"),
            "f1_macro": reference.f1_score(truth, predicted, average="macro"),
            "accuracy": reference.accuracy_score(truth, predicted),
        }
    )
    each = metrics.class_scores(metrics.confusion(truth, predicted, 7))
    present = [0, 1, 2, 3, 5]
    wanted = reference.precision_recall_fscore_support(truth, predicted, zero_division=0)
    for name, values in zip(["precision", "recall", "f1", "support"], wanted, strict=True):
        np.testing.assert_allclose(each[name][present], values)
    assert np.isnan(each["f1"][[4, 6]]).all()


def test_regression_scores_are_scikit_learns():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 50))
    assert metrics.regression_scores(truth, Answer({VALUE: predicted}), None) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(truth, predicted),
            "mae": reference.mean_absolute_error(truth, predicted),
            "r2": reference.r2_score(truth, predicted),
        }
    )


def test_a_large_truth_keeps_its_r2_and_a_constant_one_has_none():
    truth, noise = np.random.default_rng(0).normal(size=(2, 50))
    far = metrics.regression_scores(truth + 1e8, Answer({VALUE: truth + noise + 1e8}), None)
    assert far["r2"] == pytest.approx(reference.r2_score(truth, truth + noise), abs=1e-6)
    assert metrics.regression_scores(np.full(50, 0.1), Answer({VALUE: noise}), None)["r2"] is None


def test_weighted_blocks_score_as_scikit_learns_weighted_rows():
    random = np.random.default_rng(0)
    blocks, weights = random.integers(6, size=200), np.array([[2.0, 0, 1, 3, 0, 1]])
    by_row = {"sample_weight": weights[0, blocks]}
    truth, predicted = random.integers(4, size=(2, 200))
    found = metrics.scores_of(metrics.class_sums(truth, predicted, 5, blocks, 6), weights)
    for mean in ("weighted", "macro"):
        wanted = reference.f1_score(truth, predicted, average=mean, **by_row)
        assert found[f"f1_{mean}"][0] == pytest.approx(wanted)
    truth, predicted = random.normal(size=(2, 200))
    law = Normal(np.column_stack([predicted, np.ones(200)]))
    sums = metrics.error_sums(truth, Answer({VALUE: predicted}), 0.3, blocks, 6)
    found = metrics.scores_of(sums | metrics.law_sums(truth, law, blocks, 6), weights)
    assert found["r2"][0] == pytest.approx(reference.r2_score(truth, predicted, **by_row))
    for percent in (50, 95):
        inside = np.abs(truth - predicted) <= norm.interval(percent / 100)[1]
        covered = np.average(inside, weights=weights[0, blocks])
        assert found[f"coverage_{percent}"][0] == pytest.approx(covered)


def test_crps_is_its_integral():
    forecast = norm(0, 2).cdf
    area = (
        quad(lambda x: forecast(x) ** 2, -30, 1.3)[0]
        + quad(lambda x: (1 - forecast(x)) ** 2, 1.3, 30)[0]
    )
    assert Normal(np.array([[0, 2.0]])).crps(np.array([1.3])) == pytest.approx(area)
