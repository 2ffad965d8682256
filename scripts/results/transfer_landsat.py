"""West to east on a Landsat scene with CDL labels: base, MAML and STAR-M over three seeds.

python -m scripts.results.transfer_landsat DATA_FOLDER [--paper]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import stargeo
from scripts import public_data
from scripts.held_out import tested_samples
from scripts.public_data import PAPER_SIZE, PAPER_SPLIT
from stargeo.cli.faults import one_line_faults
from stargeo.config import effective
from stargeo.experiment.trial import Trial, load_dataset
from stargeo.formats.table_text import markdown
from stargeo.methods.base import Base
from stargeo.scoring.metrics import Scores, classification_scores, confusion

SHARES = (0.0, 0.001, 0.01)  # With 0 first, that run holds the west's model as it was trained.
SEEDS = (0, 1, 2)
STAGES = ["base", "MAML", "STAR-M"]
CONTROL = "Control"  # With no labels, the best single branch; else a new network on them alone.


def scores(data: Path, paper: bool) -> pd.DataFrame:
    """Return the F1 in the east of each seed, share and stage."""
    common = [*public_data.landsat(data), *PAPER_SPLIT, "transfer=region", "transfer.half=east"]
    common += PAPER_SIZE if paper else []
    methods = {"star_m": ["method.search=paper"] if paper else [], "maml": []}
    pixels = load_dataset(stargeo.compose(*common))
    rows = {}
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            for method, own in methods.items():
                for share in SHARES:
                    overrides = [*common, f"method={method}", *own, f"transfer.share={share}"]
                    overrides += [f"seed={seed}", f"transfer.seed={seed}"]
                    overrides += [f"transfer.run={scratch}/{method}0"] if share else []
                    overrides = effective(*overrides)
                    folder, stages = f"{scratch}/{method}{share:g}", f"{scratch}/stages"
                    result = stargeo.run(*overrides, folder=folder, data=pixels, stages=stages)
                    for stage, parts in result.metrics["stages"].items():
                        rows[share, seed, stage] = parts["test"]
                    if method == "star_m":
                        for name, f1 in controls(result.outcome.trial).items():
                            rows[share, seed, name] = f1
    return pd.DataFrame(rows).T.rename_axis(["share", "seed", "stage"])


def controls(trial: Trial) -> dict[str, Scores]:
    """Score what STAR-M has to work with: its frozen branches, and the east's labels alone."""
    method, setup = trial.model.method, trial.model.method.setup
    test = tested_samples(trial)

    def score(predicted: np.ndarray) -> Scores:
        return classification_scores(confusion(test.target, predicted, setup.n_outputs))

    if len(trial.train):
        alone = Base(setup)
        alone.fit(trial.train, trial.val)
        return {CONTROL: score(alone.predict(test).outputs.argmax(1))}
    votes = [method.tree.all_outputs(c.features).argmax(2) for c in test.chunks(8192)]
    by_branch = [score(own) for own in np.vstack(votes).T]
    return {CONTROL: max(by_branch, key=lambda scores: scores["f1_weighted"])}


def table(results: pd.DataFrame) -> str:
    """Return each stage's mean F1 and its spread over the seeds."""
    lines = []
    for share in SHARES:
        for score in ("weighted", "macro"):
            by_seed = results.loc[share][f"f1_{score}"].unstack()[[*STAGES, CONTROL]]
            means = {name: f"{f1.mean():.3f} ± {f1.std():.3f}" for name, f1 in by_seed.items()}
            lines.append({"Labels": f"{share:.1%}", "F1": score, **means})
    return markdown(pd.DataFrame(lines))


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds landsat_cdl/")
    parser.add_argument("--paper", action="store_true", help="use the paper's sizes and search")
    arguments = parser.parse_args()
    with one_line_faults():
        print(table(scores(arguments.data, arguments.paper)))


if __name__ == "__main__":
    main()
