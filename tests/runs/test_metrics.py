import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm
from sklearn import metrics as reference

from stargeo.inference.fitted import Answer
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
    wanted = reference.adjusted_rand_score(truth, predicted)
    assert metrics.adjusted_rand_index(truth, predicted) == pytest.approx(wanted)


def test_regression_scores_are_scikit_learns():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 50))
    assert metrics.regression_scores(truth, Answer(predicted), None) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(truth, predicted),
            "mae": reference.mean_absolute_error(truth, predicted),
            "r2": reference.r2_score(truth, predicted),
        }
    )


def test_crps_is_its_integral():
    forecast = norm(0, 2).cdf
    area = (
        quad(lambda x: forecast(x) ** 2, -30, 1.3)[0]
        + quad(lambda x: (1 - forecast(x)) ** 2, 1.3, 30)[0]
    )
    assert metrics.normal_crps(np.array(1.3), np.array(2.0)) == pytest.approx(area)
