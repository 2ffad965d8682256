"""The one table of many runs: ranked on validation rows, and only where the rows are the same."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import pandas as pd

from stargeo.comparison.entries import group_runs
from stargeo.comparison.explanations import explanations, run_warnings
from stargeo.comparison.ranking import Ranking, rank
from stargeo.comparison.rows import row_without_scores, scored_row
from stargeo.comparison.saved_runs import FailedJob, SavedRun
from stargeo.core.errors import StargeoError, suggest
from stargeo.formats.table_text import SHORT_NAMES, escaped, markdown


@dataclass
class Comparison:
    """Runs side by side."""

    title: str
    rankings: list[Ranking]
    table: pd.DataFrame  # as in summary.csv: numbers, in full
    shown: pd.DataFrame  # as people read it
    differences: pd.DataFrame  # as in differences.csv
    notes: list[str]
    warnings: list[str]  # the runs' own notes, each once, with the runs that it concerns
    folder: Path = Path()  # where its files are, once they are written

    @property
    def text(self) -> str:
        """The title, the table and the notes, as in summary.md."""
        notes = "".join(f"- {escaped(note)}\n" for note in self.notes)
        return f"{escaped(self.title)}\n\n{markdown(self.shown)}\n{notes}"


def compare_runs(
    runs: Sequence[SavedRun],
    score: str | None,
    over: Sequence[str],
    n_blocks: int,
    failures: Sequence[FailedJob] = (),
) -> Comparison:
    """Pool the runs over the keys `over` and over folds, rank them, and test their differences."""
    known = {key for run in runs for key in run.settings}
    if unknown := [key for key in over if key not in known]:
        raise StargeoError(
            f"over names {unknown[0]}, which no run has: {suggest(unknown[0], known)}"
        )
    entries, notes = group_runs(runs, over, failures)
    unfinished = [entry for entry in entries if entry.failed]
    entries = [entry for entry in entries if not entry.failed]
    by_rows = defaultdict(list)
    for entry in entries:
        # With no test rows, it is the validation rows that must be the same.
        by_rows[entry.rows("test" if entry.runs[0].n_tested else "val")].append(entry)
    rankings = [
        rank(str(number) if len(by_rows) > 1 else "", members, score, n_blocks)
        for number, members in enumerate(by_rows.values(), start=1)
    ]
    rows = [
        scored_row(ranking, place) for ranking in rankings for place in range(len(ranking.entries))
    ]
    rows += map(row_without_scores, unfinished)
    table = pd.DataFrame([numbers for numbers, _ in rows]).dropna(axis="columns", how="all")
    shown = pd.DataFrame([cells for _, cells in rows]).dropna(axis="columns", how="all")
    names = list(dict.fromkeys(run.data_name for run in runs))
    if len(names) == 1:
        shown = shown.drop(columns="data")
    if "regions" in shown and (table["regions"].dropna() == 1).all():
        shown = shown.drop(columns="regions")
    title = f"{', '.join(names[:4])}{', ...' * (len(names) > 4)}: {len(runs)} run"
    title += "s" * (len(runs) > 1)
    if len(rankings) == 1 and entries[0].runs[0].n_tested:
        tested = {
            sum(run.n_tested for run in one.runs) for e in entries for one in e.repeats.values()
        }
        title += f", scored on {fmean(tested):,.0f} test rows"
    notes = explanations(rankings, over) + notes
    differences = _differences(rankings)
    # The report shows a run from the first ranking, so there has to be one.
    rankings = rankings or [Ranking("", unfinished, next(iter(SHORT_NAMES)), {}, 0)]
    warnings = run_warnings(runs)
    return Comparison(title, rankings, table, shown.fillna("-"), differences, notes, warnings)


def _differences(rankings: list[Ranking]) -> pd.DataFrame:
    rows = []
    for ranking in rankings:
        data, labels = ranking.entries[0].runs[0].data_name, [e.label for e in ranking.entries]
        for (place, top), gap in ranking.gaps.items():
            pair = labels[place], labels[top], ranking.score
            rows.append([ranking.name, data, *pair, *asdict(gap).values(), ranking.n_blocks])
    columns = ["test set", "data", "this", "minus", "score", "difference", "low", "high", "blocks"]
    table = pd.DataFrame(rows, columns=columns)
    return table if len(rankings) > 1 else table.drop(columns="test set")
