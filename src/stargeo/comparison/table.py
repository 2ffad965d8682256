"""The one table of many runs: ranked on validation rows, and only where the rows are the same."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from stargeo.comparison.entries import Entry, Gap, PairedTest, brief, group_runs
from stargeo.comparison.saved_runs import FailedJob, SavedRun
from stargeo.core.errors import StargeoError, suggest
from stargeo.formats.table_text import escaped, markdown
from stargeo.scoring.blocks import resampling

SHORT_NAMES = {
    **{"f1_weighted": "F1", "f1_macro": "macro F1", "accuracy": "accuracy", "rmse": "RMSE"},
    **{"mae": "MAE", "r2": "R2", "coverage_95": "coverage", "crps": "CRPS"},
}
LOSSES = ("rmse", "mae", "crps")  # Lower is better, and they are in the target's units.
MOST_FOR_ALL_PAIRS = 40  # entries


@dataclass
class Ranking:
    """Entries that were tested on the same rows, best first by their validation score."""

    name: str  # empty if it is the only one
    entries: list[Entry]
    score: str
    gaps: dict[tuple[int, int], Gap]  # by the places of an entry and of a better one
    n_blocks: int

    @property
    def same_validation(self) -> bool:
        """Whether the order rests on scores of the same rows."""
        scored = all(np.isfinite(entry.values("val", self.score)).all() for entry in self.entries)
        return scored and len({entry.rows("val") for entry in self.entries}) == 1


@dataclass
class Comparison:
    """Runs side by side."""

    title: str
    leagues: list[Ranking]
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
    leagues = [
        _league(str(number) if len(by_rows) > 1 else "", members, score, n_blocks)
        for number, members in enumerate(by_rows.values(), start=1)
    ]
    rows = [_row(league, place) for league in leagues for place in range(len(league.entries))]
    rows += map(_row_without_scores, unfinished)
    table = pd.DataFrame([numbers for numbers, _ in rows]).dropna(axis="columns", how="all")
    shown = pd.DataFrame([cells for _, cells in rows]).dropna(axis="columns", how="all")
    names = list(dict.fromkeys(_data_name(run) for run in runs))
    if len(names) == 1:
        shown = shown.drop(columns="data")
    if "regions" in shown and (table["regions"].dropna() == 1).all():
        shown = shown.drop(columns="regions")
    title = f"{', '.join(names[:4])}{', ...' * (len(names) > 4)}: {len(runs)} run"
    title += "s" * (len(runs) > 1)
    if len(leagues) == 1 and entries[0].runs[0].n_tested:
        tested = {
            sum(run.n_tested for run in one.runs) for e in entries for one in e.repeats.values()
        }
        title += f", scored on {fmean(tested):,.0f} test rows"
    notes = _explanations(leagues, over) + notes
    differences = _differences(leagues)
    # The report shows a run from the first league, so there has to be one.
    leagues = leagues or [Ranking("", unfinished, next(iter(SHORT_NAMES)), {}, 0)]
    return Comparison(title, leagues, table, shown.fillna("-"), differences, notes, _warnings(runs))


def _warnings(runs: Sequence[SavedRun]) -> list[str]:
    """Return each distinct note of the runs, followed by the runs that have it."""
    paths = [run.folder.absolute() for run in runs]
    home = os.path.commonpath([path.parent for path in paths])
    concerned = defaultdict(list)
    for run, path in zip(runs, paths, strict=True):
        for note in run.warnings:
            concerned[note].append(path.relative_to(home).as_posix())
    return [
        f"{note} ({'every run' if len(names) == len(runs) else ', '.join(names)})"
        for note, names in concerned.items()
    ]


def _league(name: str, entries: list[Entry], score: str | None, wanted: int) -> Ranking:
    have = [{*entry.runs[0].scores["val"], *entry.runs[0].scores["test"]} for entry in entries]
    common = [key for key in SHORT_NAMES if all(key in each for each in have)]
    if not common or (score and score not in common):
        raise StargeoError(f"not every run has the score {score}: choose from {', '.join(common)}")
    chosen = score or common[0]

    def merit(entry: Entry) -> tuple[float, str]:
        mean = entry.values("val", chosen).mean() * (1 if chosen in LOSSES else -1)
        return np.nan_to_num(mean, nan=np.inf), entry.label

    entries = sorted(entries, key=merit)
    if len(entries) == 1 or not entries[0].runs[0].n_tested:
        return Ranking(name, entries, chosen, {}, 0)
    rows = np.sum([repeat.sums["rows"] for repeat in entries[0].repeats.values()], axis=0)
    test = PairedTest(chosen, *resampling(rows, wanted))
    pairs = [(0, place) for place in range(1, len(entries))]
    if len(entries) <= MOST_FOR_ALL_PAIRS:
        pairs = list(combinations(range(len(entries)), 2))
    gaps = {(place, top): test.gap(entries[place], entries[top]) for top, place in pairs}
    return Ranking(name, entries, chosen, gaps, test.n_blocks)


def _row(league: Ranking, place: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return an entry's numbers, and its cells as text."""
    entry, score = league.entries[place], league.score
    alone = league.name and len(league.entries) == 1
    numbers: dict[str, Any] = {
        "test set": league.name or None,
        "rank": place + 1 if league.same_validation and not alone else None,
        **entry.settings,
        "data": _data_name(entry.runs[0]),
        "seeds": len(entry.repeats),
        "folds": entry.folds,
    }
    cells = {key: None if value is None else brief(str(value)) for key, value in numbers.items()}
    for role, name in [("val", score), *(("test", name) for name in {score: ""} | SHORT_NAMES)]:
        values = entry.values(role, name)
        mean, sd = values.mean(), values.std(ddof=1) if len(values) > 1 else np.nan
        numbers |= {f"{role}_{name}": mean, f"{role}_{name}_sd": sd}
        digits = _decimals(mean) if name in LOSSES else 3
        text = f"{mean:,.{digits}f}" + (f" ± {sd:,.{digits}f}" if len(values) > 1 else "")
        heading = f"{role} {SHORT_NAMES[name]}" if name == score else SHORT_NAMES[name]
        cells[heading] = text if np.isfinite(mean) else None
    numbers["regions"] = fmean(run.n_regions for run in entry.runs)
    cells["regions"] = f"{numbers['regions']:.3g}"
    gap = league.gaps.get((place, 0))
    numbers |= {"difference": gap and gap.difference}
    numbers |= {"difference_low": gap and gap.low, "difference_high": gap and gap.high}
    cells["difference (95% interval)"] = gap_text(gap) if gap else None
    return numbers, cells


def _row_without_scores(entry: Entry) -> tuple[dict[str, Any], dict[str, Any]]:
    numbers = {**entry.settings, "data": _data_name(entry.runs[0]), "seeds": len(entry.repeats)}
    numbers["failed jobs"] = entry.failed
    return numbers, {key: brief(str(value)) for key, value in numbers.items()}


def gap_text(gap: Gap) -> str:
    """Spell a difference with as many digits as its interval warrants."""
    if np.isnan(gap.low):
        return f"{gap.difference:+,.{_decimals(gap.difference)}f}"
    digits = _decimals((gap.high - gap.low) / 2, significant=2)
    return "{:+,.{d}f} ({:+,.{d}f} to {:+,.{d}f})".format(*asdict(gap).values(), d=digits)


def _decimals(value: float, significant: int = 4) -> int:
    size = np.floor(np.log10(abs(value))) if np.isfinite(value) and value else 0
    return max(significant - 1 - int(size), 0)


def _data_name(run: SavedRun) -> str:
    unsaid = run.simulated and "simulated" not in run.data_name
    return run.data_name + " (simulated)" * unsaid


def _differences(leagues: list[Ranking]) -> pd.DataFrame:
    rows = []
    for league in leagues:
        data, labels = _data_name(league.entries[0].runs[0]), [e.label for e in league.entries]
        for (place, top), gap in league.gaps.items():
            pair = labels[place], labels[top], league.score
            rows.append([league.name, data, *pair, *asdict(gap).values(), league.n_blocks])
    columns = ["test set", "data", "this", "minus", "score", "difference", "low", "high", "blocks"]
    table = pd.DataFrame(rows, columns=columns)
    return table if len(leagues) > 1 else table.drop(columns="test set")


def _explanations(leagues: list[Ranking], over: Sequence[str]) -> list[str]:
    entries = [entry for league in leagues for entry in league.entries]
    notes = []
    if len(leagues) > 1:
        notes.append(
            f"NOT RANKED across the {len(leagues)} test sets: these runs were tested on different "
            "rows, so their scores cannot be compared."
        )
    if any(len(league.entries) > 1 and league.same_validation for league in leagues):
        notes.append("Best first by the validation score. Test scores play no part in the order.")
    if any(len(league.entries) > 1 and not league.same_validation for league in leagues):
        notes.append("NOT RANKED where runs had different validation rows: the order is a guide.")
    if not all(entry.runs[0].n_tested for entry in entries):
        notes.append("Some runs have no test rows, and validation scores flatter the best.")
    if any(len(entry.repeats) > 1 for entry in entries):
        notes.append(f"Scores are the mean ± the standard deviation over {' and '.join(over)}.")
    if any(league.score.startswith("f1") for league in leagues):
        notes.append("F1 is the mean over classes, weighted by their size.")
    if any(len(one.runs) > 1 for entry in entries for one in entry.repeats.values()):
        notes.append("The folds' test rows are scored as one set; validation is the folds' mean.")
    if gaps := [gap for league in leagues for gap in league.gaps.values()]:
        counts = " or ".join(sorted({str(league.n_blocks) for league in leagues if league.gaps}))
        notes.append(
            "difference: the test score minus the first row's. Its interval is from a paired "
            f"bootstrap of {counts} spatial blocks, and the spread over seeds if there are "
            "several. If it spans 0, the difference may be chance."
        )
        if any(np.isnan(gap.low) for gap in gaps):
            notes.append(
                "An interval needs 5 blocks, cut from the same labelled rows in both runs."
            )
    return notes
