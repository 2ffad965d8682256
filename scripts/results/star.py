"""The STAR methods and boosting on public data, as the mean of 3 seeds.

python -m scripts.results.star DATA_FOLDER [CASE ...]
"""

import argparse
from pathlib import Path

import pandas as pd

import stargeo
from scripts import public_data
from scripts.held_out import tested_samples
from scripts.public_data import PAPER_SIZE, PAPER_SPLIT
from stargeo.config import effective
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.formats.table_text import markdown
from stargeo.scoring.metrics import classification_scores, confusion, regression_scores

SEEDS = (1, 2, 3)
SHOWN = ("f1_weighted", "f1_macro", "rmse", "coverage_95")
# 30% of the blocks test. Of the other pixels, 20% train and about 5% validate.
BLOCKS = ["split=block", "split.test=0.3", "split.val=0.14", "split.keep=0.25"]


def cases(folder: Path) -> dict[str, list[list[str]]]:
    """Return the runs of each case."""
    random = [*public_data.landsat(folder), *PAPER_SPLIT]
    valley = public_data.central_valley(folder)

    def against_boosting(*overrides: str) -> list[list[str]]:
        return [[*overrides, "method=star_gp"], effective(*overrides, "method=boosting")]

    return {
        "landsat_7x10": [
            [*random, *PAPER_SIZE, "method=star_m", f"method.search={search}"]
            for search in ("gradient", "paper")
        ],
        "landsat": against_boosting(*random),
        "landsat_blocks": against_boosting(*public_data.landsat(folder), *BLOCKS),
        "valley_star_m": [
            [*valley, "method=star_m", f"model={m}"] for m in ("lstm", "lstm_attention")
        ],
        "valley": against_boosting(*valley, "model=lstm_attention"),
        "california": against_boosting(*public_data.california(folder)),
    }


def scores(overrides: list[str], seed: int) -> dict[str, dict[str, float]]:
    """Return each stage's test scores. This is `star-run` without the maps and files."""
    trial = load_and_fit(stargeo.compose(*overrides, f"seed={seed}"), Log())
    data, model = trial.data, trial.model
    samples = tested_samples(trial)
    truth = data.target[trial.rows(Role.TEST)]
    found = {}
    for stage in model.method.stages():
        answer = model.predict(samples, stage)
        if data.classes:
            counts = confusion(truth, answer.prediction, len(data.classes.names))
            found[stage.label] = classification_scores(counts)
        else:
            found[stage.label] = regression_scores(truth, answer, None)
    return found


def table(overrides: list[str]) -> str:
    """Return the mean and standard deviation of each stage's scores."""
    by_stage = pd.concat(pd.DataFrame(scores(overrides, seed)).T for seed in SEEDS).groupby(
        level=0, sort=False
    )
    mean, spread = (
        frame.filter(SHOWN).add_suffix(end)
        for frame, end in ((by_stage.mean(), ""), (by_stage.std(), " sd"))
    )
    return markdown(mean.join(spread).reset_index(names="stage"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(cases(Path()))}")
    arguments = parser.parse_args()
    for name, runs in cases(arguments.data).items():
        for overrides in runs if name in (arguments.cases or [name]) else []:
            print(f"star-run {' '.join(overrides)}\n\n{table(overrides)}", flush=True)
