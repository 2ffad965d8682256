"""Every regression method on weekly visits in US counties, with week 3 held out.

python -m scripts.results.county_visits DATA_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import stargeo
from scripts.held_out import tested_samples
from stargeo.cli.faults import one_line_faults
from stargeo.experiment.trial import Log, load_and_fit, load_dataset
from stargeo.formats.table_text import markdown

METHODS = [
    *("ridge", "gwr", "covid_gan", "boosting", "base", "svann", "maml", "star_h", "star_m"),
    *("deep_kriging", "residual_kriging", "nn_gls", "star_gp", "auto"),
]
SEEDS = (0, 1, 2)


def table(folder: Path, methods: list[str]) -> str:
    """Return each method's mean scores over the seeds, after those of repeating week 2."""
    overrides = ["dataset=table", f"dataset.path='{folder / 'county_visits.csv.gz'}'"]
    overrides += ["dataset.target=visits", "dataset.crs=EPSG:4326", "dataset.time=week"]
    overrides += ["dataset.features=[population,land_sq_mi,income,cases,week]"]
    overrides += ["split=last_period", "split.validate_on=random"]
    data = load_dataset(stargeo.compose(*overrides))
    truth = data.target[data.time == 3]
    by_week = pd.Series(data.target, [data.time, data.column("fips")])
    lines = [_line("week 2 repeated", [by_week[2.0][by_week[3.0].index].to_numpy()], truth)]
    for method in methods:
        predictions = []
        for seed in SEEDS:
            config = stargeo.compose(*overrides, f"method={method}", f"seed={seed}")
            trial = load_and_fit(config, Log(), data)
            predictions.append(trial.model.predict(tested_samples(trial)).prediction)
        lines.append(_line(method, predictions, truth))
    return markdown(pd.DataFrame(lines))


def _line(name: str, predictions: list[np.ndarray], truth: np.ndarray) -> dict[str, str]:
    errors = np.array(predictions) - truth
    scores = {"MAE": np.abs(errors).mean(axis=1), "RMSE": np.sqrt((errors**2).mean(axis=1))}
    cells = {key: f"{s.mean():,.0f} ± {s.std():,.0f}" for key, s in scores.items()}
    return {"Method": name, **cells, "Error of the total": f"{errors.mean() / truth.mean():+.0%}"}


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds county_visits.csv.gz")
    parser.add_argument("--methods", nargs="+", default=METHODS)
    arguments = parser.parse_args()
    with one_line_faults():
        print(table(arguments.data, arguments.methods))


if __name__ == "__main__":
    main()
