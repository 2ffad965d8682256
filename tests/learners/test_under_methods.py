"""Each learner under each method that takes one, from the config to a saved run."""

import numpy as np
import pytest

import stargeo

MODELS = {
    "linear": ["model=linear"],
    "forest": ["model=forest", "model.trees=10"],
    "trees": ["model=trees", "model.leaves=6", "model.learning_rate=0.5"],
}
REGIONS = "dataset=sim_regions", "dataset.n=1400", "dataset.noise=0.2"
FIELD = "dataset=sim_gp", "dataset.size=1400", "dataset.side=2", "method.terms=1"
CLASSES = "dataset.task=classification"
METHODS = {
    "base": ["dataset=sim_crops", "dataset.size=16"],
    "star_h": [*REGIONS, CLASSES, "method.max_depth=1"],
    "star_m": [*REGIONS, "method.max_depth=1", "training.epochs=4"],
    "residual_kriging": FIELD,
    "nn_gls": FIELD,
    "star_gp": [*REGIONS, "method.max_depth=1", "method.terms=1"],
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", MODELS)
def test_a_learner_works_under_a_method_and_is_saved(model, method, tmp_path):
    run = stargeo.run(f"method={method}", *MODELS[model], *METHODS[method], folder=tmp_path)
    if method.startswith("star"):
        assert run.metrics["adjusted_rand_index"] > 0.8
    elif method == "base":
        assert run.metrics["test"]["accuracy"] > 0.4
    else:
        assert run.metrics["test"]["r2"] > 0.7
    trial = run.outcome.trial
    methods = trial.model.method, stargeo.load(tmp_path).method
    np.testing.assert_array_equal(*(each.predict(trial.train).outputs for each in methods))
