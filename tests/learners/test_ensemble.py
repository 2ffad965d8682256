import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from stargeo.learners.ensemble import Ensemble

COLUMNS = np.random.default_rng(0).normal(size=(4500, 6)).astype(np.float32).round(2)
VALUES = COLUMNS[:, 0] * COLUMNS[:, 1]
CLASSES = np.digitize(VALUES, [-0.5, 0, 0.5])


@pytest.mark.parametrize(
    ("n_outputs", "least_rows", "leaves"),
    [(1, 5, 31), (4, 5, 31), (4, 100, 31), (1, 5000, 31), (1, 1, 300), (4, 1, 300)],
)
def test_the_arrays_predict_as_lightgbm_does(n_outputs, least_rows, leaves):
    task = {"objective": "multiclass", "num_class": 4} if n_outputs > 1 else {}
    sizes = {"min_data_in_leaf": least_rows, "num_leaves": leaves}
    settings = task | sizes | {"verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(COLUMNS[:900], CLASSES[:900]), 6)
    wanted = booster.predict(COLUMNS, num_iteration=5, raw_score=True).reshape(-1, n_outputs)
    found = Ensemble.from_booster(booster, 5).outputs(COLUMNS, n_outputs)
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_the_arrays_predict_values_as_scikit_learn_does():
    forest = RandomForestRegressor(5, random_state=0).fit(COLUMNS[:900], VALUES[:900])
    found = Ensemble.from_forest(forest, 1).outputs(COLUMNS, 1)[:, 0] / 5
    np.testing.assert_allclose(found, forest.predict(COLUMNS), atol=1e-5)


@pytest.mark.parametrize(("n_rows", "leaf_size"), [(900, 1), (900, 5), (3, 1), (9, 9)])
def test_the_arrays_predict_classes_as_scikit_learn_does(n_rows, leaf_size):
    forest = RandomForestClassifier(20, min_samples_leaf=leaf_size, random_state=0)
    forest.fit(COLUMNS[:n_rows], 2 * CLASSES[:n_rows])  # The odd classes are absent.
    wanted = np.zeros((len(COLUMNS), 8))
    wanted[:, forest.classes_] = forest.predict_proba(COLUMNS)
    found = Ensemble.from_forest(forest, 8).outputs(COLUMNS, 8) / 20
    np.testing.assert_allclose(found, wanted, atol=1e-5)
