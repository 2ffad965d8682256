"""The runs behind Table I. They share their stages, and one that has finished is not repeated."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

import stargeo
from stargeo.config import effective
from stargeo.core.errors import StargeoError
from stargeo.experiment.trial import load_dataset
from stargeo.formats.table_text import SCORE_NAMES

AUGUST = 7  # the step of 1 to 15 August
MODELS = {
    "DNN": ["model=dnn", f"model.snapshot={AUGUST}"],
    "LSTM": ["model=lstm"],
    "LSTM+Attention": ["model=lstm_attention"],
}
WITHOUT_SEARCH = ("maml", "boosting")
MEANS = {"F1, macro mean": "Mean (unweighted)", "F1, weighted mean": "Mean (weighted)"}

Regions = dict[str, list[str]]  # the overrides of A and of B


def require_data(regions: Regions) -> None:
    """Read each region before anything trains, and report all that are missing at once."""
    faults = []
    for name, overrides in regions.items():
        config = stargeo.compose(*overrides)
        try:
            load_dataset(config)
        except StargeoError as error:
            faults.append(f"Region {name}: {error}")
    if faults:
        raise StargeoError(". ".join(faults))


def collect(
    regions: Regions, for_boosting: list[str], out: Path, say: Callable[[str], object]
) -> pd.DataFrame:
    """Return F1 by class, with a column for each region, model and stage."""
    columns = {}

    def run(region: str, model: str, method: str, *extra: str) -> Path:
        overrides = [f"method={method}", *extra, *regions[region], "overwrite=true"]
        overrides += ["~method.search"] if method in WITHOUT_SEARCH else []
        folder = out / "runs" / f"{region}-{model}-{method}".lower().replace("+", "_")
        say(f"Region {region}, {model}, {method}")
        stargeo.run(*effective(*overrides), folder=folder, stages=out / "stages", resume=True)
        columns.update(_scores(folder, f"{region} {model}"))
        return folder.resolve()

    for model, model_overrides in MODELS.items():
        for method in ("star_m", "maml"):
            trained = run("A", model, method, *model_overrides)
            run("B", model, method, "transfer=region", f"transfer.run={trained}")
        run("A", model, "star_gp", *model_overrides)
    run("A", "trees", "boosting", *for_boosting)
    return pd.DataFrame(columns)


def _scores(folder: Path, prefix: str) -> dict[str, pd.Series]:
    table = pd.read_csv(folder / "metrics.csv", index_col=0).rename(MEANS)
    table = table.drop(index=list(SCORE_NAMES.values()), errors="ignore")  # Only F1 is left.
    stages = table.columns[: table.columns.get_loc("support")]
    return {f"{prefix} {stage}": table[stage] for stage in stages}
