"""Whether each row can be predicted, and the count of those that cannot."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from stargeo.core.compiled import compiled
from stargeo.core.errors import StargeoError
from stargeo.core.names import listed


class Verdict(IntEnum):
    """What becomes of a row. Those up to FILLED are predicted."""

    WHOLE = 0  # It has every feature.
    FILLED = 1  # It has gaps like those that training had.
    LACKING = 2  # It has a gap that is too long to fill.
    WILD = 3  # It has a value far beyond training's.
    FLAT = 4  # It has one value in every band, as the border around a scene does.
    EMPTY = 5  # It has no data at all.


REASONS = {
    Verdict.LACKING: "lacking what training had",
    Verdict.WILD: "with a value far beyond training's",
    Verdict.FLAT: "with one fill value in every band",
    Verdict.EMPTY: "no data in any band or date",
}
REMEDIES = {
    Verdict.LACKING: "fill_gaps=true fills the gaps instead",
    Verdict.WILD: "extrapolate=true predicts them",
    Verdict.FLAT: "extrapolate=true predicts them",
}


@dataclass
class Tally:
    """How many rows had each verdict, and which features were the cause."""

    rows: Counter[Verdict] = field(default_factory=Counter)
    causes: set[tuple[Verdict, str]] = field(default_factory=set)

    def add(self, other: "Tally") -> None:
        """Count the other's rows too."""
        self.rows += other.rows
        self.causes |= other.causes

    def not_predicted(self) -> dict[str, int]:
        """Return the number of rows that have no prediction for each reason."""
        return {text: self.rows[verdict] for verdict, text in REASONS.items() if self.rows[verdict]}

    def notes(self, unit: str) -> dict[str, str]:
        """Say what was left blank, in `unit`s, and which key would have it predicted."""
        notes = {}
        for verdict, remedy in REMEDIES.items():
            if count := self.rows[verdict]:
                names = listed(sorted(name for kind, name in self.causes if kind == verdict))
                subject = f"not predicted, {REASONS[verdict]}"
                notes[subject] = f"{count:,} {unit}(s){names and f', in {names}'}; {remedy}"
        return notes

    @property
    def n_predicted(self) -> int:
        return self.rows[Verdict.WHOLE] + self.rows[Verdict.FILLED]

    def refusal(self, start: str, unit: str) -> StargeoError:
        """Return the error for an input of which nothing can be predicted."""
        causes = [
            f"{subject.partition(', ')[2]}: {note}" for subject, note in self.notes(unit).items()
        ]
        return StargeoError(f"{start}, {causes[0]}" if causes else f"{start}: check its nodata")


# Compiled code takes the verdicts as plain integers.
_FILLED, _LACKING, _WILD, _FLAT, _EMPTY = map(int, list(Verdict)[1:])


@compiled
def judge(
    values: np.ndarray,
    gaps: np.ndarray,
    limits: np.ndarray,
    seen: np.ndarray,
    believed: np.ndarray,
    is_scene: bool,
    is_strict: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's verdict, and for each verdict which features led to it.

    `gaps` is each row's longest gap in each feature, and `limits` the longest that may be filled.
    `seen` holds each feature's lowest and highest training value, and `believed` the wider bounds
    beyond which a value is wild. Under WHOLE, the causes mark the features that went beyond `seen`.
    """
    n_rows, n_steps, n_features = values.shape
    verdicts, causes = np.zeros(n_rows, np.uint8), np.zeros((_EMPTY + 1, n_features), np.bool_)
    for row in range(n_rows):
        n_known, first, is_flat, is_new, wild = 0, 0.0, True, False, -1
        for step in range(n_steps):
            for feature in range(n_features):
                value = values[row, step, feature]
                if np.isfinite(value):
                    first = first if n_known else value
                    n_known += 1
                    is_flat &= value == first
                    if value < seen[0, feature] or value > seen[1, feature]:
                        is_new = causes[0, feature] = True
                        if value < believed[0, feature] or value > believed[1, feature]:
                            wild = feature
        if is_scene and not n_known:
            verdicts[row] = _EMPTY
        elif is_scene and is_strict and is_flat and is_new and n_known > 2:
            verdicts[row] = _FLAT
        elif wild >= 0:
            verdicts[row], causes[_WILD, wild] = _WILD, True
        elif n_known < n_steps * n_features:
            verdicts[row] = _FILLED
            for feature in range(n_features):
                if gaps[row, feature] > limits[feature]:
                    verdicts[row], causes[_LACKING, feature] = _LACKING, True
    return verdicts, causes
