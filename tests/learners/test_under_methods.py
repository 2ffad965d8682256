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


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    """They would take longer than the fits."""
    for writer in "write_result_maps", "write_diagnostics", "write_method_files", "write_report":
        monkeypatch.setattr(f"stargeo.runner.{writer}", lambda *_: None)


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


def test_trees_under_gls_report_the_simulated_covariance(tmp_path):
    field = "dataset.size=3000", "dataset.side=6", "dataset.nugget=0.05", "dataset.seed=1"
    run = stargeo.run("method=nn_gls", "model=trees", *field, folder=tmp_path)
    [term] = run.metrics["covariance"]["terms"]
    # The ratio is what a bounded area determines of an exponential covariance.
    assert term["variance"] / term["range"] == pytest.approx(1 / 0.4717, rel=0.15)
    assert 0.05 < run.metrics["covariance"]["nugget"] < 0.12  # It holds the mean's error too.
