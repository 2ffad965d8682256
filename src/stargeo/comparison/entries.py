"""A table's rows: runs pooled over folds, repeated over seeds, and the gap between two rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy.special import stdtrit

from stargeo.comparison.saved_runs import ABSENT, FailedJob, SavedRun, varied_settings
from stargeo.config.checks import GROUPS
from stargeo.scoring.metrics import Sums, scores_of

FEWEST_BLOCKS = 5


@dataclass
class Repeat:
    """One seed's run, or under cross-validation its run of each fold."""

    runs: list[SavedRun] = field(default_factory=list)

    @cached_property
    def sums(self) -> Sums:
        """The folds' sums, added block by block; none if no row tests."""
        parts = [run.sums for run in self.runs if run.sums]
        # A fold that an earlier release ran lacks some of the sums.
        shared = [name for name in parts[0] if all(name in p for p in parts)] if parts else []
        return {name: np.sum([part[name] for part in parts], axis=0) for name in shared}

    def scores(self, role: str) -> dict[str, float]:
        """Return the folds' mean scores, or those of their test rows as one set where sums tell."""
        each = [run.scores[role] for run in self.runs]
        scores = {
            name: fmean(np.nan if (value := one.get(name)) is None else value for one in each)
            for name in each[0]
        }
        if role == "test" and len(each) > 1:
            pooled = scores_of(self.sums, np.ones((1, len(self.sums["rows"]))))
            scores |= {name: float(values[0]) for name, values in pooled.items()}
        return scores

    def rows(self, role: str) -> frozenset[str]:
        """Identify the rows that were scored."""
        return frozenset(run.test_rows if role == "test" else run.val_rows for run in self.runs)


@dataclass
class Entry:
    """The runs of one combination of settings."""

    settings: dict[str, str]
    repeats: dict[tuple[str, ...], Repeat]  # by the values of the pooled keys
    failed: int = 0  # jobs that should be among them

    @property
    def runs(self) -> list[SavedRun]:
        """Every run."""
        return [run for repeat in self.repeats.values() for run in repeat.runs]

    @property
    def label(self) -> str:
        """Its settings in a few words."""
        named = ((key, value) for key, value in self.settings.items() if value != ABSENT)
        return " ".join(value if key in GROUPS else f"{key}={brief(value)}" for key, value in named)

    @property
    def folds(self) -> str | None:
        """How many of the planned folds are here, if some are not."""
        here = len(next(iter(self.repeats.values())).runs)
        planned = int(self.runs[0].settings.get("split.folds", 1))
        return f"{here} of {planned}" if here < planned else None

    def values(self, role: str, score: str) -> np.ndarray:
        """Return each repeat's score, or NaN."""
        return np.array([one.scores(role).get(score, np.nan) for one in self.repeats.values()])

    def rows(self, role: str) -> frozenset[frozenset[str]]:
        """Identify the rows that were scored. Entries can be compared only if these are equal."""
        return frozenset(repeat.rows(role) for repeat in self.repeats.values())


def brief(value: str) -> str:
    """Round a setting that a search drew. summary.csv keeps every digit."""
    return f"{float(value):.5g}" if re.fullmatch(r"-?\d+\.\d{10,}(e-\d+)?", value) else value


def group_runs(
    runs: Sequence[SavedRun], over: Sequence[str], failures: Sequence[FailedJob] = ()
) -> tuple[list[Entry], list[str]]:
    """Return an entry for each combination of the settings that vary, and notes on any left out."""
    keys = varied_settings(runs, [*over, "split.fold"]) or ["method"]
    distinct: dict[tuple[tuple[str, ...], ...], list[SavedRun]] = defaultdict(list)
    for run in runs:
        place = tuple(_values(run, names) for names in (keys, over, ["split.fold"]))
        # A copy of a run adds nothing, and would shrink the spread.
        if not any(_are_alike(run, other) for other in distinct[place]):
            distinct[place].append(run)
    notes = []
    if copies := len(runs) - sum(map(len, distinct.values())):
        notes.append(f"{copies} run(s) repeat another's settings, seed and scores, and count once.")
    entries: dict[tuple[str, ...], Entry] = {}
    ambiguous = any(len(same) > 1 for same in distinct.values())
    for (values, seeds, _), same in sorted(distinct.items(), key=lambda item: item[0][1:]):
        for run in same:
            settings = dict(zip(keys, values, strict=True))
            if ambiguous:  # Settings alone do not tell these apart, as after an edit to a model.
                settings["folder"] = str(run.folder) if len(same) > 1 else ABSENT
            entry = entries.setdefault(tuple(settings.values()), Entry(settings, {}))
            entry.repeats.setdefault(seeds, Repeat()).runs.append(run)
    # A failed job that has since been run again is not missing.
    missing = [job for job in failures if not any(map(job.is_like, runs))]
    for entry in entries.values():
        entry.failed = sum(job.is_like(entry.runs[0], [*over, "split.fold"]) for job in missing)
        if entry.failed:
            notes.append(
                f"{entry.label}: NO SCORES, as {entry.failed} of its "
                f"{entry.failed + len(entry.runs)} jobs failed and the others alone would flatter "
                "it. To score them anyway, give their own folders to star-compare."
            )
        else:
            notes += _drop_partial_repeats(entry)
    return list(entries.values()), notes


@dataclass(frozen=True)
class Gap:
    """One entry's mean test score minus another's, with a 95% interval if there can be one."""

    difference: float
    low: float = np.nan
    high: float = np.nan


class PairedTest:
    """Intervals among entries that were tested on the same rows."""

    def __init__(self, score: str, draws: np.ndarray, n_blocks: int) -> None:
        self.score, self.draws, self.n_blocks = score, draws, n_blocks
        self._resampled: dict[int, np.ndarray] = {}

    def gap(self, entry: Entry, other: Entry) -> Gap:
        """Add the variance over resampled blocks to that over seeds, and use Student's t.

        Both entries get the same blocks in each resample. The degrees of freedom are Welch's.
        """
        first, second = (each.values("test", self.score) for each in (entry, other))
        difference = float(first.mean() - second.mean())
        if self.n_blocks < FEWEST_BLOCKS or _layouts(entry) != _layouts(other):
            return Gap(difference)
        resampled = self._resample(entry) - self._resample(other)
        if np.isfinite(resampled).mean() < 0.9:
            return Gap(difference)
        freedom = self.n_blocks - 1
        parts = [(np.nanvar(resampled) * self.n_blocks / freedom, freedom)]
        by_seed = (
            [first - second] if list(entry.repeats) == list(other.repeats) else [first, second]
        )
        parts += [
            (each.var(ddof=1) / len(each), len(each) - 1) for each in by_seed if len(each) > 1
        ]
        if not (variance := sum(part for part, _ in parts)):
            return Gap(difference, difference, difference)
        welch = 1 / sum((part / variance) ** 2 / count for part, count in parts)
        margin = float(stdtrit(welch, 0.975) * np.sqrt(variance))
        return Gap(difference, difference - margin, difference + margin)

    def _resample(self, entry: Entry) -> np.ndarray:
        if id(entry) not in self._resampled:
            scores = (scores_of(one.sums, self.draws) for one in entry.repeats.values())
            each = [one.get(self.score, np.full(len(self.draws), np.nan)) for one in scores]
            self._resampled[id(entry)] = np.mean(each, axis=0)
        return self._resampled[id(entry)]


def _layouts(entry: Entry) -> set[bytes]:
    """The blocks are cut by the labelled rows, so they can differ though the test rows do not."""
    return {repeat.sums["rows"].tobytes() for repeat in entry.repeats.values()}


def _values(run: SavedRun, keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(run.setting, keys))


def _are_alike(run: SavedRun, other: SavedRun) -> bool:
    return (run.scores, run.test_rows) == (other.scores, other.test_rows)


def _drop_partial_repeats(entry: Entry) -> list[str]:
    """Keep the repeats that have the same folds, as many as possible, and say what is missing."""
    folds = {
        seeds: tuple(run.settings.get("split.fold") for run in repeat.runs)
        for seeds, repeat in entry.repeats.items()
    }
    counts = Counter(folds.values())
    best = max(counts, key=lambda some: (len(some), counts[some]))
    entry.repeats = {seeds: one for seeds, one in entry.repeats.items() if folds[seeds] == best}
    notes = []
    if dropped := len(folds) - counts[best]:
        notes.append(f"{entry.label}: {dropped} seed(s) lack a fold, and are left out.")
    if entry.folds:
        notes.append(f"{entry.label}: only {entry.folds} folds are here.")
    return notes
