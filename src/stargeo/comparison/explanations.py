"""The notes below the table: how to read it, and what the runs warned of."""

import os
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stargeo.comparison.ranking import Ranking
from stargeo.comparison.saved_runs import SavedRun


def explanations(rankings: list[Ranking], over: Sequence[str]) -> list[str]:
    """Return the sentences that a reader of this table needs."""
    entries = [entry for ranking in rankings for entry in ranking.entries]
    notes = []
    if len(rankings) > 1:
        notes.append(
            f"NOT RANKED across the {len(rankings)} test sets: these runs were tested on different "
            "rows, so their scores cannot be compared."
        )
    if any(len(ranking.entries) > 1 and ranking.same_validation for ranking in rankings):
        notes.append("Best first by the validation score. Test scores play no part in the order.")
    if any(len(ranking.entries) > 1 and not ranking.same_validation for ranking in rankings):
        notes.append("NOT RANKED where runs had different validation rows: the order is a guide.")
    if own := {e.runs[0].setting("method") for e in entries if e.runs[0].is_out_of_fold}:
        notes.append(f"The validation scores of {' and '.join(sorted(own))} are out-of-fold.")
    if not all(entry.runs[0].n_tested for entry in entries):
        notes.append("Some runs have no test rows, and validation scores flatter the best.")
    if any(len(entry.repeats) > 1 for entry in entries):
        notes.append(f"Scores are the mean ± the standard deviation over {' and '.join(over)}.")
    if any(ranking.score.startswith("f1") for ranking in rankings):
        notes.append("F1 is the mean over classes, weighted by their size.")
    if any(len(one.runs) > 1 for entry in entries for one in entry.repeats.values()):
        has_auc = any("auc" in entry.runs[0].scores["test"] for entry in entries)
        averaged = "validation and AUC are" if has_auc else "validation is"
        notes.append(f"The folds' test rows are scored as one set; {averaged} the folds' mean.")
    if gaps := [gap for ranking in rankings for gap in ranking.gaps.values()]:
        counts = " or ".join(
            sorted({str(ranking.n_blocks) for ranking in rankings if ranking.gaps})
        )
        notes.append(
            "difference: the test score minus the first row's. Its interval is from a paired "
            f"bootstrap of {counts} spatial blocks, and the spread over seeds if there are "
            "several. If it spans 0, the difference may be chance."
        )
        if any(ranking.score == "auc" for ranking in rankings):
            notes.append("A difference in AUC has no interval: rank by log_loss or brier for one.")
        elif any(np.isnan(gap.low) for gap in gaps):
            notes.append(
                "An interval needs 5 blocks, cut from the same labelled rows in both runs."
            )
    return notes


def run_warnings(runs: Sequence[SavedRun]) -> list[str]:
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
