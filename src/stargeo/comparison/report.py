"""report.html for a sweep or a comparison: the table, the differences, and the best run."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from stargeo.comparison.ranking import Ranking
from stargeo.comparison.rows import gap_text
from stargeo.comparison.table import Comparison
from stargeo.core.files import read_json
from stargeo.formats.table_text import SHORT_NAMES
from stargeo.reporting.captions import distance_verdict
from stargeo.reporting.run_report import DIAGNOSTICS_FILE, render, run_contents


def comparison_page(comparison: Comparison, command: str, failures: dict[str, str]) -> str:
    """Return the page. Only its links to the runs' own reports need other files."""
    runs = [
        run for ranking in comparison.rankings for entry in ranking.entries for run in entry.runs
    ]
    folder = runs[0].folder
    metrics, record = read_json(folder / "metrics.json"), read_json(folder / "run.json")
    files = (file for file in folder.iterdir() if file.name in record["files"])
    return render(
        "comparison.html",
        comparison=comparison,
        simulated=any(run.simulated for run in runs),
        table=[list(comparison.shown), *comparison.shown.itertuples(index=False)],
        n_left=list(comparison.shown).index("seeds"),
        rankings=[_ranking_section(ranking) for ranking in comparison.rankings],
        links=[_link(run.folder, comparison.folder) for run in runs],
        run=run_contents(folder, metrics, record, files),
        command=command,
        failures=failures,
    )


def _ranking_section(ranking: Ranking) -> dict[str, Any]:
    """Return its distances, and its differences from the first entry as bars on one scale."""
    entries = ranking.entries
    gaps = {place: gap for (place, top), gap in ranking.gaps.items() if top == 0}
    ends = [0.0, *(value for gap in gaps.values() for value in vars(gap).values())]
    least, span = np.nanmin(ends), np.nanmax(ends) - np.nanmin(ends) or 1

    def percent(value: float) -> float | None:
        return None if np.isnan(value) else round(float(2 + 96 * (value - least) / span), 2)

    bars = [
        {name: percent(value) for name, value in vars(gap).items()}
        | {"label": entries[place].label, "text": gap_text(gap)}
        | {"clear": gap.low > 0 or gap.high < 0}
        for place, gap in gaps.items()
    ]
    pairs = [
        [entries[place].label, entries[top].label, gap_text(gap)]
        for (place, top), gap in ranking.gaps.items()
    ]
    distances = read_json(entries[0].runs[0].folder / DIAGNOSTICS_FILE)["distances"]
    return {
        "name": ranking.name,
        "first": entries[0].label,
        "score": SHORT_NAMES[ranking.score],
        "verdict": distance_verdict(distances),
        "zero": percent(0),
        "bars": bars,
        "pairs": [["this", "minus this", "difference (95% interval)"], *pairs],
    }


def _link(run: Path, folder: Path) -> dict[str, str]:
    name = Path(os.path.relpath(run.resolve(), folder.resolve())).as_posix()
    return {"name": name, "href": f"./{quote(name)}/report.html"}
