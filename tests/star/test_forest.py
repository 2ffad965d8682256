import lightgbm
import numpy as np
import pytest

from stargeo.estimators.forest import Forest


@pytest.mark.parametrize(("n_outputs", "least_rows"), [(1, 5), (4, 5), (4, 100), (1, 5000)])
def test_the_arrays_predict_as_lightgbm_does(n_outputs, least_rows):
    random = np.random.default_rng(0)
    columns = random.normal(size=(1500, 6)).astype(np.float32).round(2)
    target = np.digitize(columns[:, 0] * columns[:, 1], [-0.5, 0, 0.5])
    task = {"objective": "multiclass", "num_class": 4} if n_outputs > 1 else {}
    settings = task | {"min_data_in_leaf": least_rows, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(columns[:900], target[:900]), 15)
    wanted = booster.predict(columns, raw_score=True).reshape(1500, n_outputs)
    found = Forest.from_dump(booster.dump_model()).outputs(columns, n_outputs)
    np.testing.assert_allclose(found, wanted, atol=1e-5)
