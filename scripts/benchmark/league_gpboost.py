"""GPBoost as a peer of the league. It runs in the peers' environment, without stargeo.

Usage: league_gpboost.py KIND INPUT.npz OUTPUT.npz
"""

import sys

import gpboost
import numpy as np

MOST_FOR_EXACT = 600  # sites
MOST_FOR_POISSON = 100  # rows: so few cannot tell extra dispersion from the field


def expected(kind: str, data: dict[str, np.ndarray]) -> np.ndarray:
    """Fit a linear mean and a latent exponential GP. Return the new rows' chances or counts."""
    counts = "poisson" if len(data["target"]) <= MOST_FOR_POISSON else "negative_binomial"
    is_large = len(np.unique(data["sites"], axis=0)) > MOST_FOR_EXACT
    model = gpboost.GPModel(
        gp_coords=data["sites"],
        cov_function="exponential",
        likelihood=counts if kind == "count" else "bernoulli_logit",
        **({"gp_approx": "vecchia", "num_neighbors": 15} if is_large else {}),
    )
    offsets = {}
    if kind == "count":
        offsets = {"offset": np.log(data["exposure"]), "offset_pred": np.log(data["new_exposure"])}
    model.fit(data["target"], X=data["design"], offset=offsets.get("offset"))
    new = {"gp_coords_pred": data["new_sites"], "X_pred": data["new_design"]}
    return model.predict(**new, predict_response=True, **offsets)["mu"]


if __name__ == "__main__":
    kind, source, destination = sys.argv[1:]
    np.savez(destination, expected=expected(kind, dict(np.load(source))))
