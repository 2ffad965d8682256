"""Reproduce the STAR paper's Table II and Fig. 7: the last week of mobility in Boston.

python -m scripts.reproduce_table2 --data real|simulated [overrides for every run]
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import stargeo
from scripts.table1.tables import Table, latex_text
from stargeo.cli.faults import one_line_faults
from stargeo.config import effective
from stargeo.core.files import atomic
from stargeo.data.dataset import Dataset
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import load_dataset
from stargeo.reporting.maps import Map, save_maps

DATASETS = {"real": "dataset=boston_mobility", "simulated": "dataset=sim_mobility"}
PAPER_METHODS = {
    "Ridge": ["method=ridge"],
    "GWR": ["method=gwr"],
    "COVID-GAN": ["method=covid_gan"],
    "DNN": ["method=base"],
    "DNN-H": ["method=star_h", "method.search=paper"],
}
MORE_METHODS = {
    "DNN-H (gradient)": ["method=star_h", "method.search=gradient"],
    "STAR-GP": ["method=star_gp"],
    "Boosting": ["method=boosting"],
}
MAPPED = ["COVID-GAN", "DNN", "DNN-H"]
PUBLISHED = pd.DataFrame.from_dict(  # Table II of Xie et al. 2021
    {
        "MAE": [220, 160, 178, 159, 139],
        "RMSE": [440, 388, 388, 405, 341],
        "Total": [335_225, 246_615, 402_471, 213_362, 440_627],
        "Diff.": [-86_998, -175_608, -19_752, -208_861, 18_404],
    },
    orient="index",
    columns=list(PAPER_METHODS),
)


class MobilityTable(Table):
    """Visits by measure and source, with a column per method."""

    def markdown(self) -> str:
        """Return the caption and the table, in whole visits."""
        whole = self.frame.round().astype(dict.fromkeys(self.frame.columns[2:], int))
        return Table(self.name, self.caption, whole).markdown()

    def latex(self) -> str:
        """Return a table that needs the package booktabs."""
        rows = [
            [latex_text(cell) if isinstance(cell, str) else f"${cell:,.0f}$" for cell in row]
            for row in [self.frame.columns, *self.frame.itertuples(index=False)]
        ]
        head, *body = (" & ".join(row).replace(",", "{,}") + r" \\" for row in rows)
        columns = "ll" + "r" * (len(self.frame.columns) - 2)
        lines = [r"\begin{table}", rf"\caption{{{latex_text(self.caption)}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def reproduce(
    data: str, out: Path, overrides: Sequence[str] = (), say: Callable[[str], object] = print
) -> list[Table]:
    """Do the runs that `out` lacks, and write the tables and the maps there.

    An override such as `covid_gan.steps=100` goes to that method alone, and one such as
    `training.epochs=100` to those on which it has an effect.
    """
    methods = {**PAPER_METHODS, **MORE_METHODS}
    own_keys = tuple(chosen[0].removeprefix("method=") + "." for chosen in methods.values())
    common = ["experiment=table2", DATASETS[data]]
    common += [override for override in overrides if not override.startswith(own_keys)]
    dataset = load_dataset(stargeo.compose(*common))
    predictions, regions = {}, []
    for label, chosen in methods.items():
        say(label)
        prefix = chosen[0].removeprefix("method=") + "."
        own = [w.replace(prefix, "method.", 1) for w in overrides if w.startswith(prefix)]
        folder = out / "runs" / "-".join(override.split("=")[1] for override in chosen)
        options = {"folder": folder, "stages": out / ".stages", "resume": True}
        run = stargeo.run(*effective(*common, *chosen), *own, "overwrite=true", **options)
        if "method=star_h" in chosen:
            regions.append(f"{label} {run.metrics['n_partitions']}")
        written = pd.read_csv(folder / "predictions.csv", usecols=["prediction", "split"])
        labelled = written.iloc[dataset.rows]
        tests = (labelled["split"] == Role.TEST.name.lower()).to_numpy()
        predictions[label] = labelled["prediction"].to_numpy()[tests]
    remark = f" Regions found: {', '.join(regions)}."
    remark += f" Changed settings: {' '.join(overrides)}." if overrides else ""
    results = _tables(pd.DataFrame(predictions), dataset.target[tests], dataset.simulated, remark)
    for table in results:
        table.write(out)
    with atomic(out / "figure7.png") as path:
        _draw(dataset, tests, predictions, path)
    return results


def _tables(
    predicted: pd.DataFrame, truth: np.ndarray, simulated: bool, remark: str
) -> list[Table]:
    errors = predicted.sub(truth, axis=0)
    measures = [errors.abs().mean(), (errors**2).mean() ** 0.5, predicted.sum(), errors.sum()]
    ours = pd.DataFrame(measures, index=PUBLISHED.index)
    source = "ours (simulated)" if simulated else "ours"
    about = f"visits per cell in the last week, whose true total is {truth.sum():,.0f}. " + (
        "Simulated data: a rehearsal, which says nothing about Boston and cannot be compared "
        "with the paper."
        if simulated
        else "The paper's grid is not public and COVID-GAN is our reconstruction, so the "
        "comparison with the paper is not like for like."
    )
    credit = "Rows marked published are from Table II of the STAR paper (Xie et al. 2021)."

    def table(name: str, caption: str, by_source: dict[str, pd.DataFrame]) -> Table:
        frame = pd.concat(by_source).swaplevel().loc[PUBLISHED.index].astype(float)
        return MobilityTable(name, caption + remark, frame.reset_index(names=["measure", "source"]))

    beside = {source: ours[list(PAPER_METHODS)], "published": PUBLISHED}
    more = {source: ours[["DNN-H", *MORE_METHODS]]}
    return [
        table("table2", f"Table II: {about} {credit}", beside),
        table("table2_more_methods", f"Methods that the paper lacks: {about}", more),
    ]


def _draw(data: Dataset, tests: np.ndarray, predicted: dict[str, np.ndarray], path: Path) -> None:
    coords, truth = data.coords[tests], data.target[tests]
    axes = [np.unique(axis) for axis in coords.T]
    is_lattice = len(axes[0]) * len(axes[1]) <= 4 * len(coords) and min(map(len, axes)) > 1
    spacing = (np.diff(axes[0]).min(), -np.diff(axes[1]).min()) if is_lattice else None
    limits = 0.0, float(np.quantile(truth, 0.99))
    panels = {"Ground truth": truth, **{label: predicted[label] for label in MAPPED}}
    maps = [Map(k, coords, values, None, spacing, limits, "Blues") for k, values in panels.items()]
    heading = f"Visits in the last week{' (simulated data)' if data.simulated else ''}"
    save_maps(maps, data.space.centred_on(coords), path, heading, per_row=2)


def main() -> None:
    """Read the command line, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", choices=list(DATASETS), default="real")
    parser.add_argument("--out", type=Path, help="default: outputs/table2-DATA")
    parser.add_argument("overrides", nargs="*", help="such as dataset.root=DIR or gwr.bandwidth=90")
    arguments = parser.parse_intermixed_args()
    out = arguments.out or Path("outputs", f"table2-{arguments.data}")
    with one_line_faults():
        for table in reproduce(arguments.data, out, arguments.overrides):
            print(f"\n{table.markdown()}")
    print(f"The tables, figure7.png and the runs are in {out}")


if __name__ == "__main__":
    main()
