"""Holding new rows against what training had: which can be predicted, and which are refused."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import pandas as pd

from stargeo.config import Config
from stargeo.core.compiled import compiled
from stargeo.core.errors import StargeoError, suggest
from stargeo.core.names import fold, listed
from stargeo.data.checks.extents import coordinate_fault
from stargeo.data.checks.gaps import gap_limits, longest_gaps, narrowed
from stargeo.data.checks.ranges import FEWEST_ROWS, LEVELS, Ranges, finite, span_of
from stargeo.data.dataset import Dataset, SceneData
from stargeo.data.nodata import fill_value, usual_code
from stargeo.data.preprocessing import Raw, plain_values
from stargeo.inference.fitted import FittedModel

MOST_VALUES = 4_000_000  # of an input, to judge its units by
COORDINATES = "coords"  # their name in `extrapolate`


class Verdict(IntEnum):
    """What becomes of a row. Those up to FILLED are predicted."""

    WHOLE = 0
    FILLED = 1
    LACKING = 2
    WILD = 3
    FLAT = 4
    EMPTY = 5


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


class Screen:
    """Judges the rows of one input for one model. A run saved without ranges takes any row."""

    def __init__(
        self,
        model: FittedModel,
        is_scene: bool,
        fill_gaps: bool = False,
        extrapolate: bool | str | Sequence[str] | None = False,
        nodata_key: str = "nodata",
    ) -> None:
        self.schema, self.preprocessor = model.schema, model.preprocessor
        self.is_scene, self.fill_gaps, self.nodata_key = is_scene, fill_gaps, nodata_key
        self.names, n_steps = self.schema.bands, self.preprocessor.n_steps
        self.vouched = _vouched(extrapolate, self.names)
        self.ranges = Ranges(**self.schema.ranges) if self.schema.ranges else self._guessed_ranges()
        exempt = {*self.vouched, *self.preprocessor.known_text()}
        self.judged = self.ranges.varies & np.array([n not in exempt for n in self.names], bool)
        genuine = pd.to_numeric(pd.Series(self.schema.genuine, dtype=object), errors="coerce")
        self.genuine = genuine.dropna().to_numpy(float)  # real values that look like codes
        self.limits = np.full(len(self.names), n_steps)
        if self.schema.gap_shares is not None and not fill_gaps:
            needed = self.ranges.varies
            self.limits[needed] = gap_limits(self.schema.gap_shares, is_scene)[needed]
        self.doubts: list[str] = []  # what would have been refused, had the run saved its ranges

    @classmethod
    def of_run(cls, model: FittedModel, data: Dataset, config: Config) -> "Screen":
        """Return the screen for a run's own data, under the run's keys."""
        keys = config["fill_gaps"], config["extrapolate"]
        screen = cls(model, isinstance(data, SceneData), *keys, nodata_key="dataset.nodata")
        if "transfer" not in config:  # The user has vouched for these very columns.
            screen.judged &= ~np.isin(list(map(fold, screen.names)), list(map(fold, data.genuine)))
        return screen

    def check(self, raw: Raw, coords: np.ndarray | None = None) -> None:
        """Refuse an input in other units or with an undeclared code, given all or a fair sample."""
        if coords is not None:
            self._check_places(coords)
        values = plain_values(raw, self.preprocessor.n_steps)
        if not values.size:
            return
        if not self.is_scene:  # A scene's ends are checked as it is sifted.
            self._check_ends(values)
        if len(values) > (most := MOST_VALUES // values[0].size):
            values = values[np.random.default_rng(0).permutation(len(values))[:most]]
        values = values[self.sift(values)[0] < Verdict.FLAT]
        if not len(values):
            return
        if self.schema.gap_shares is not None and not self.fill_gaps:
            limits = narrowed(self.limits, self.schema.gap_shares, values)
            self.limits = np.where(self.ranges.varies, limits, self.limits)
        values[np.isin(values, self.genuine.astype(values.dtype))] = np.nan
        if found := self.ranges.mismatch(values, self.judged):
            name = self.names[found[0]]
            self._doubt(
                f"'{name}' {found[1]}: give it in training's units, declare a fill value with "
                f"{self.nodata_key}, or if you mean it, add {self._key(name)}"
            )
        if self.schema.ranges:
            self._check_codes(values)
        if isinstance(raw, pd.DataFrame):
            self._check_categories(raw)

    def sift(self, raw: Raw) -> tuple[np.ndarray, Tally]:
        """Return each row's `Verdict`, and their tally. Several threads may call this at once."""
        values = plain_values(raw, self.preprocessor.n_steps)
        verdicts, causes = self._verdicts(values)
        counts = np.bincount(verdicts, minlength=len(Verdict))
        if self.is_scene and causes[Verdict.WHOLE].any():  # The sample may have missed a code.
            self._check_ends(values[verdicts != Verdict.FLAT] if counts[Verdict.FLAT] else values)
        return verdicts, Tally(
            Counter({verdict: int(counts[verdict]) for verdict in Verdict}),
            {(Verdict(kind), self.names[feature]) for kind, feature in np.argwhere(causes)},
        )

    def _verdicts(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_strict, unbounded = bool(self.schema.ranges), [[-np.inf], [np.inf]]
        seen = np.where(self.judged, self.ranges.quantiles[[0, -1]], unbounded)
        believed = np.where(self.judged & is_strict, self.ranges.wild_bounds(), unbounded)
        for value in self.genuine:
            believed = np.array([np.minimum(believed[0], value), np.maximum(believed[1], value)])
        gaps = longest_gaps(values)
        return _judge(values, gaps, self.limits, seen, believed, self.is_scene, is_strict)

    def _check_ends(self, values: np.ndarray) -> None:
        """Refuse a code such as -9999, however few rows hold it."""
        low, high = self.ranges.quantiles[[0, -1]]
        ends, margin = span_of(values), (high - low) / 10
        beyond = self.judged & ((ends < low - margin) | (ends > high + margin))
        for end, feature in np.argwhere(beyond):
            code = usual_code(ends[end, [feature]])
            # Among prices or distances, other values lead up to a 9999.
            if code and (code < 0 <= low[feature] or self._is_alone(values, feature, code)):
                self._refuse_code(feature, code)

    def _is_alone(self, values: np.ndarray, feature: int, code: float) -> bool:
        known = self.ranges.quantiles[:, feature]
        return fill_value(np.append(finite(values[..., feature]), known)) == code

    def _check_codes(self, values: np.ndarray) -> None:
        for feature in np.flatnonzero(self.judged).tolist():
            known, own = self.ranges.quantiles[:, feature], finite(values[..., feature])
            if len(beyond := own[(own < known[0]) | (own > known[-1])]):
                code = fill_value(np.append(own, known.astype(own.dtype)))
                if code is not None and own.dtype.type(code) in beyond:
                    self._refuse_code(feature, code)

    def _refuse_code(self, feature: int, code: float) -> None:
        name = self.names[feature]
        if code not in self.genuine and fold(name) not in map(fold, self.schema.genuine):
            raise StargeoError(
                f"'{name}' holds {code:.10g}, which is far from its training values and looks like "
                f"a code for no data: add {self.nodata_key}={code:.10g}, or if it is a true value, "
                f"{self._key(name)}"
            )

    def _check_categories(self, table: pd.DataFrame) -> None:
        for name, known in self.preprocessor.known_text().items():
            cells = table[name].dropna()
            unseen = cells[~cells.isin(known)]
            is_most = len(unseen) >= FEWEST_ROWS and len(unseen) > len(cells) / 2
            if is_most and len(known) > 1 and name not in self.vouched:
                self._doubt(
                    f"'{name}' mostly holds categories that training lacked, "
                    f"{listed(unseen.unique(), 3)}: spell them as it did, {listed(known, 3)}, or "
                    f"to treat them as average, add {self._key(name)}"
                )

    def _check_places(self, coords: np.ndarray) -> None:
        space, extent = self.schema.space, self.schema.extent
        if extent is None or not len(coords) or COORDINATES in self.vouched:
            return
        if fault := coordinate_fault(coords, extent, space):
            raise StargeoError(
                f"the coordinates seem to be {fault} ({space.extent(coords)}, against "
                f"{space.extent(extent)}): correct them, set crs or coords, or if you mean it, "
                f"add {self._key(COORDINATES)}"
            )

    def _doubt(self, fault: str) -> None:
        if self.schema.ranges:
            raise StargeoError(fault)
        self.doubts.append(fault.partition(": ")[0])

    def _key(self, name: str) -> str:
        names = [*sorted(self.vouched), name]
        plain = all(each.isidentifier() and each.isascii() for each in names)
        return f"extrapolate=[{','.join(names)}]" if plain else f'"extrapolate={names}"'

    def _guessed_ranges(self) -> Ranges:
        """Stand in for ranges that were not saved, with 4 standard deviations about the mean."""
        known = self.preprocessor
        moments = dict(zip(known.names, zip(known.offset, known.scale, strict=True), strict=True))
        mean, sd = np.reshape([moments.get(name, (0, 0)) for name in self.names], (-1, 2)).T
        return Ranges(mean + np.outer(8 * LEVELS - 4, sd), np.outer([0, 0.1, 1], sd), 0 * sd, mean)


def _vouched(extrapolate: bool | str | Sequence[str] | None, names: list[str]) -> set[str]:
    """Return the features that the user wants predicted from, whatever their values."""
    known = {fold(name): name for name in [COORDINATES, *names]}
    if extrapolate is None or isinstance(extrapolate, bool):
        return {COORDINATES, *names} if extrapolate else set()
    asked = [extrapolate] if isinstance(extrapolate, str) else list(map(str, extrapolate))
    if unknown := [name for name in asked if fold(name) not in known]:
        advice = suggest(unknown[0], known.values())
        raise StargeoError(f"extrapolate names '{unknown[0]}', which is no feature: {advice}")
    return {name if name in names else known[fold(name)] for name in asked}


_FILLED, _LACKING, _WILD, _FLAT, _EMPTY = map(int, list(Verdict)[1:])


@compiled
def _judge(
    values: np.ndarray,
    gaps: np.ndarray,
    limits: np.ndarray,
    seen: np.ndarray,
    believed: np.ndarray,
    is_scene: bool,
    is_strict: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's verdict, and for each verdict which features led to it.

    The first row of the latter marks the features with any value beyond those `seen` in training.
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
