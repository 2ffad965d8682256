"""Ranking entries by their validation score, with intervals for their test differences."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stargeo.comparison.entries import Entry, Gap, PairedTest
from stargeo.core.errors import StargeoError
from stargeo.formats.table_text import SHORT_NAMES
from stargeo.scoring.blocks import resampling

LOSSES = ("rmse", "mae", "crps", "log_loss", "brier")  # Lower is better, and they have any size.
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


def rank(name: str, entries: list[Entry], score: str | None, n_blocks: int) -> Ranking:
    """Order entries with the same test rows by validation score, and test their differences."""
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
    test = PairedTest(chosen, *resampling(rows, n_blocks))
    pairs = [(0, place) for place in range(1, len(entries))]
    if len(entries) <= MOST_FOR_ALL_PAIRS:
        pairs = list(combinations(range(len(entries)), 2))
    gaps = {(place, top): test.gap(entries[place], entries[top]) for top, place in pairs}
    return Ranking(name, entries, chosen, gaps, test.n_blocks)
