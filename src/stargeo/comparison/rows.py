"""One row of the table, as numbers for summary.csv and as text for people."""

from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np

from stargeo.comparison.entries import Entry, Gap, brief
from stargeo.comparison.ranking import LOSSES, Ranking
from stargeo.formats.table_text import SHORT_NAMES


def scored_row(ranking: Ranking, place: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return an entry's numbers, and its cells as text."""
    entry, score = ranking.entries[place], ranking.score
    alone = ranking.name and len(ranking.entries) == 1
    numbers: dict[str, Any] = {
        "test set": ranking.name or None,
        "rank": place + 1 if ranking.same_validation and not alone else None,
        **entry.settings,
        "data": entry.runs[0].data_name,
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
    gap = ranking.gaps.get((place, 0))
    numbers |= {"difference": gap and gap.difference}
    numbers |= {"difference_low": gap and gap.low, "difference_high": gap and gap.high}
    cells["difference (95% interval)"] = gap_text(gap) if gap else None
    return numbers, cells


def row_without_scores(entry: Entry) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the numbers and cells of an entry that has failed jobs."""
    numbers = {**entry.settings, "data": entry.runs[0].data_name, "seeds": len(entry.repeats)}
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
