"""`dataset=sim_gp`: a known function of the features, plus a Gaussian process, plus noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from stargeo.core.errors import StargeoError
from stargeo.data.dataset import TableData
from stargeo.data.table import from_frame
from stargeo.gp.covariance import Covariance, Term
from stargeo.gp.nngp import Nngp

NEIGHBOURS = 40  # of the NNGP that draws the fields: more than a fit would use
JITTER = 1e-9
MOST_CELLS = 200_000_000


def friedman(x: np.ndarray) -> np.ndarray:
    """Friedman's function of five features, over 6."""
    curved = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    return (curved + 10 * x[:, 3] + 5 * x[:, 4]) / 6


# Each mean function, and how many features it reads. Any further features are irrelevant.
MEANS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], int]] = {
    "friedman": (friedman, 5),
    "sine": (lambda x: np.sin(2 * np.pi * x[:, 0]), 1),
    "linear": (lambda x: x.sum(axis=1), 0),
    "zero": (lambda x: np.zeros(len(x)), 0),
}


def load(
    size: int,
    mean: str,
    features: int,
    feature_range: float,
    side: float,
    covariance: str,
    variance: float,
    range: float,
    nugget: float,
    seed: int,
) -> TableData:
    """Simulate a table. configs/dataset/sim_gp.yaml explains the arguments."""
    function, needed = MEANS[mean]
    if features < needed:
        raise StargeoError(f"dataset.mean={mean} reads {needed} features: raise dataset.features")
    if size * features > MOST_CELLS:
        raise StargeoError(
            f"{size:,} rows of {features:,} features pass the limit of {MOST_CELLS:,} values: "
            "lower dataset.size or dataset.features"
        )
    random = np.random.default_rng(seed)
    sites = random.uniform(0, side, (size, 2))
    nngp = Nngp.build(np.column_stack([sites, np.zeros(size)]), NEIGHBOURS)

    def field(kind: str, reach: float) -> np.ndarray:
        unit = Covariance((Term(kind, 1.0, reach),), JITTER)
        return nngp.simulate(unit, random.standard_normal(size))

    effect = np.sqrt(variance) * field(covariance, range)
    noise = np.sqrt(nugget) * random.standard_normal(size)
    values = random.random((size, features))
    if feature_range:
        for column in values.T:
            column[:] = ndtr(field("matern32", feature_range))
    true_mean = function(values)

    frame = pd.DataFrame(sites, columns=["x", "y"])
    names = [f"feature_{number + 1}" for number in np.arange(features)]
    frame = frame.join(pd.DataFrame(values, columns=names))
    frame["response"] = true_mean + effect + noise
    data = from_frame(
        frame,
        name="sim_gp",
        target="response",
        task="regression",
        coords=["x", "y"],
        simulated=True,
    )
    return replace(data, true_mean=true_mean)
