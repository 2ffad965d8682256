"""On simulated data: how well planted regions are found, and how often false ones are.

python -m scripts.results.regions planted|none
"""

import argparse

import numpy as np
import pandas as pd

import stargeo
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.formats.table_text import markdown
from stargeo.scoring.metrics import adjusted_rand_index

TASKS = ("regression", "classification")


def regions_found(seed: int, *overrides: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's learned and planted region, on a new simulation."""
    config = stargeo.compose(
        "dataset=sim_regions", f"dataset.seed={seed}", f"seed={seed}", *overrides
    )
    trial = load_and_fit(config, Log())
    return trial.model.method.tree.region_at(trial.data.coords), trial.data.true_region


def planted() -> pd.DataFrame:
    """Return the adjusted Rand index of each search, as the mean of 3 seeds."""
    lines = []
    for shape in ("wavy", "quarters", "discs", "stripes", "nested"):
        line = {"Simulated shape": shape}
        for search in ("gradient", "paper"):
            for task in TASKS:
                overrides = (
                    f"dataset.shape={shape}",
                    f"dataset.task={task}",
                    f"method.search={search}",
                )
                scores = [
                    adjusted_rand_index(*regions_found(seed, *overrides)) for seed in (1, 2, 3)
                ]
                line[f"{search}, {task}"] = np.mean(scores)
        lines.append(line)
    return pd.DataFrame(lines)


def none(cases: list[tuple[str, float]], tasks: list[str]) -> pd.DataFrame:
    """Return in how many of 100 simulations without regions a method ends with more than one."""
    lines = []
    for method, field in cases:
        line = {"Method": method, "Simulated field, sd": f"{field:g}"}
        for task in tasks:
            overrides = ["dataset.shape=none", "dataset.n=2000", f"dataset.correlated={field}"]
            overrides += [f"dataset.task={task}", f"method={method}"]
            line[task] = sum(
                bool(regions_found(seed, *overrides)[0].any()) for seed in range(1, 101)
            )
        lines.append(line)
    return pd.DataFrame(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["planted", "none"])
    if parser.parse_args().table == "planted":
        print(markdown(planted()))
    else:
        print(markdown(none([("star_h", 0), ("star_gp", 0), ("star_gp", 1)], list(TASKS))))
