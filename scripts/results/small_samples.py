"""On simulated data: how well the 95% intervals of the GP methods cover, by number of rows.

python -m scripts.results.small_samples [--repeats 1]
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

import stargeo
from stargeo.experiment.trial import Log, load_and_fit, load_dataset
from stargeo.formats.table_text import markdown
from stargeo.scoring.metrics import regression_scores

METHODS = ("residual_kriging", "nn_gls", "star_gp")
SIZES = (15, 20, 30, 50, 100, 300)
SPLITS = ("split.test=0.2", "split.test=0")
NEW_ROWS = 300
# The keys of `dataset=sim_gp`. The square has a side of 10.
SIMULATIONS = {
    "with": [
        {"mean": "friedman", "features": 5, "range": 0.5, "nugget": 0.01},
        {"mean": "friedman", "features": 5, "range": 4.0, "nugget": 1.0},
        {"mean": "linear", "features": 3, "range": 0.5, "nugget": 1.0},
        {"mean": "zero", "features": 3, "range": 4.0, "nugget": 0.01},
    ],
    "without": [
        {"mean": "zero", "features": 0, "range": reach, "nugget": nugget}
        for reach, nugget in product((0.5, 4.0), (0.01, 1.0))
    ],
}


def scores(method: str, split: str, size: int, simulation: dict, seed: int) -> dict[str, float]:
    """Fit to `size` labelled rows, however they are split, and score on new rows."""
    keys = simulation | {"size": size + NEW_ROWS, "seed": seed}
    overrides = [f"dataset.{key}={value}" for key, value in keys.items()]
    config = stargeo.compose(
        "dataset=sim_gp", f"method={method}", split, f"seed={seed}", *overrides
    )
    data = load_dataset(config)
    labelled = {name: getattr(data, name)[:size] for name in ("rows", "coords", "target")}
    model = load_and_fit(config, Log(), replace(data, true_mean=None, **labelled)).model
    answer = model.predict(model.samples(data.features.iloc[size:], data.coords[size:]))
    found = regression_scores(data.target[size:], answer, None)
    width = np.mean(answer["upper"] - answer["lower"])
    return {
        "Coverage": found["coverage_95"],
        "Width": width,
        "RMSE": found["rmse"],
        "CRPS": found["crps"],
    }


def table(repeats: int) -> pd.DataFrame:
    """Return the means over simulations, splits and methods. Each fit has data of its own."""
    lines = []
    for size, (features, simulations) in product(SIZES, SIMULATIONS.items()):
        # From 50 rows on, coverage varies less between fits, so the two splits alternate.
        cases = list(product(range(repeats), METHODS, enumerate(simulations), enumerate(SPLITS)))
        for _, method, (kind, simulation), (turn, split) in cases:
            if size < 50 or kind % 2 == turn:
                found = scores(method, split, size, simulation, seed=len(lines))
                lines.append({"Rows": size, "Features": features, "method": method, **found})
    results, keys = pd.DataFrame(lines), ["Rows", "Features"]
    by_method = results.pivot_table("Coverage", keys, "method")[list(METHODS)]
    overall = results.drop(columns="method").groupby(keys).mean()
    return overall.join(by_method.add_prefix("Coverage, ")).reset_index()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1, help="of each simulation")
    print(markdown(table(parser.parse_args().repeats)))
