"""The plot of `experiment=neighbours`: the mean function's error against the neighbour count."""

from typing import Any

import pandas as pd
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from stargeo.comparison.saved_runs import read_run
from stargeo.formats.spreadsheet import write_csv
from stargeo.formats.table_text import SCORE_NAMES
from stargeo.reporting.maps import figure_at
from stargeo.storage.run_folder import MARKER
from stargeo.sweeps.grid import results_folder

KEY, SCORE = "method.neighbours", "mean_error_variance"


class PlotNeighbourSweep(Callback):
    """Writes neighbours.png and neighbours.csv at the root of the sweep."""

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        root = results_folder(config, "sweep")
        runs = [read_run(marker.parent) for marker in root.glob(f"*/{MARKER}")]
        runs = [run for run in runs if KEY in run.settings and SCORE in run.scores["test"]]
        if not runs:  # Only a simulation knows its true mean.
            return
        rows = [
            (int(run.settings[KEY]), run.folder.name, run.scores["test"][SCORE]) for run in runs
        ]
        table = pd.DataFrame(sorted(rows), columns=["neighbours", "run", SCORE])
        write_csv(table, root / "neighbours.csv")
        with figure_at(root / "neighbours.png", 7, 5, f"{runs[0].data_name}, NN-GLS") as figure:
            axes = figure.add_subplot(yscale="log")
            axes.plot(table["neighbours"], table[SCORE], ".", color="grey", label="one run")
            axes.plot(table.groupby("neighbours")[SCORE].mean(), marker="o", label="mean")
            # A log axis writes its ticks as maths, which our figures do not typeset.
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("{x:g}")
            axes.set_xlabel("neighbours (0 is a plain network)")
            axes.set_ylabel(SCORE_NAMES[SCORE])
            axes.legend()
