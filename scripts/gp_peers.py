"""Time one of the GP benchmark's peers. It runs in the peers' environment, without stargeo.

Usage: gp_peers.py JOB INPUT.npz OUTPUT.npz
"""

import sys
import time
from collections.abc import Callable

import numpy as np

NEIGHBOURS = 20
Arrays = dict[str, np.ndarray]


def geospann(data: Arrays) -> Callable[[], Arrays]:
    """The network and settings of geospaNN's README, after the plain fit of its examples."""
    import torch
    from rpy2 import robjects

    # On import, geospaNN asks the network for a list of CRAN mirrors, which it does not need.
    robjects.r(
        'library(BRISC); utils <- asNamespace("utils"); unlockBinding("chooseCRANmirror", utils);'
        'assign("chooseCRANmirror", function(...) invisible(), utils)'
    )
    import geospaNN

    def work() -> Arrays:
        torch.manual_seed(0)
        train, val, test = (
            geospaNN.make_graph(
                *(torch.tensor(data[f"{part}_{key}"]).float() for key in ("x", "y", "coords")),
                NEIGHBOURS,
            )
            for part in ("train", "val", "test")
        )
        n_features, linear, relu = train.x.shape[1], torch.nn.Linear, torch.nn.ReLU()
        layers = linear(n_features, 50), relu, linear(50, 20), relu, linear(20, 10), relu
        network = torch.nn.Sequential(*layers, linear(10, 1))
        geospaNN.nn_train(network, lr=0.01, min_delta=0.001).train(train, val, seed=0)
        residuals = train.y - network(train.x).squeeze()
        theta = geospaNN.theta_update(residuals, train.pos, neighbor_size=NEIGHBOURS)
        model = geospaNN.nngls(n_features, NEIGHBOURS, 2, network, torch.tensor(theta))
        trainer = geospaNN.nngls_train(model, lr=0.01, min_delta=0.001)
        trainer.train(train, val, Update_init=10, Update_step=10, seed=0)
        # Like stargeo, it gets to krige from the validation rows too.
        known = train.clone()
        for key in "x", "y", "pos":
            known[key] = torch.cat([train[key], val[key]])
        prediction = model.predict(known, test)
        return {"prediction": prediction.numpy(), "mean": model.estimate(test.x).numpy()}

    return work


def _vecchia(coords: np.ndarray):
    import gpboost

    return gpboost.GPModel(
        gp_coords=coords, cov_function="exponential", gp_approx="vecchia", num_neighbors=NEIGHBOURS
    )


def gpboost_trees(data: Arrays) -> Callable[[], Arrays]:
    """Boosted trees with a Vecchia GP, stopped early on the validation rows."""
    import gpboost

    def work() -> Arrays:
        effect = _vecchia(data["train_coords"])
        effect.set_prediction_data(gp_coords_pred=data["val_coords"])
        train = gpboost.Dataset(data["train_x"], data["train_y"])
        val = gpboost.Dataset(data["val_x"], data["val_y"], reference=train)
        settings = {"learning_rate": 0.03, "max_depth": 4, "min_data_in_leaf": 20, "verbose": -1}
        model = gpboost.train(
            settings, train, 1000, effect, valid_sets=val, early_stopping_rounds=10
        )
        found = model.predict(data["test_x"], gp_coords_pred=data["test_coords"], pred_latent=True)
        mean = found["fixed_effect"]
        return {"prediction": mean + found["random_effect_mean"], "mean": mean}

    return work


def gpboost_covariance(data: Arrays) -> Callable[[], Arrays]:
    """Maximum likelihood, and then its own likelihood at both sets of parameters."""
    _vecchia(data["coords"][:100])  # loads the library

    def work() -> Arrays:
        model = _vecchia(data["coords"])
        model.fit(data["residuals"])
        finished = time.perf_counter()
        both = np.ravel(model.get_cov_pars(format_pandas=False))[:3], data["parameters"]
        likelihoods = [-model.neg_log_likelihood(each, data["residuals"]) for each in both]
        return {"parameters": both[0], "likelihoods": np.array(likelihoods), "finished": finished}

    return work


if __name__ == "__main__":
    job, source, destination = sys.argv[1:]
    jobs = {each.__name__: each for each in (geospann, gpboost_trees, gpboost_covariance)}
    work = jobs[job](dict(np.load(source)))
    start = time.perf_counter()
    results = work()
    np.savez(destination, seconds=results.pop("finished", time.perf_counter()) - start, **results)
