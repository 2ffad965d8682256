"""Comparing new data with the training data, to refuse an input or leave some rows blank."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from stargeo.config import Config
from stargeo.core.errors import StargeoError, suggest
from stargeo.core.names import fold, listed
from stargeo.data.checks.extents import coordinate_fault
from stargeo.data.checks.gaps import gap_limits, longest_gaps, narrowed
from stargeo.data.checks.ranges import FEWEST_ROWS, LEVELS, Ranges, finite, span_of
from stargeo.data.dataset import Dataset, SceneData
from stargeo.data.nodata import fill_value, usual_code
from stargeo.data.preprocessing import Raw, plain_values
from stargeo.inference.fitted import FittedModel
from stargeo.inference.verdicts import Tally, Verdict, judge

MOST_VALUES = 4_000_000  # The units of a larger input are judged on a sample of this size.
COORDINATES = "coords"  # how `extrapolate` names the coordinates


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
        self.genuine = genuine.dropna().to_numpy(float)  # true values that look like nodata codes
        self.limits = np.full(len(self.names), n_steps)  # each feature's longest fillable gap
        if self.schema.gap_shares is not None and not fill_gaps:
            needed = self.ranges.varies
            self.limits[needed] = gap_limits(self.schema.gap_shares, is_scene)[needed]
        self.doubts: list[str] = []  # what would have been refused, had the run saved its ranges

    @classmethod
    def of_run(cls, model: FittedModel, data: Dataset, config: Config) -> "Screen":
        """Return the screen for a run's own data, under the run's keys."""
        keys = config["fill_gaps"], config["extrapolate"]
        screen = cls(model, isinstance(data, SceneData), *keys, nodata_key="dataset.nodata")
        if "transfer" not in config:  # dataset.genuine is about this data, and not another region.
            screen.judged &= ~np.isin(list(map(fold, screen.names)), list(map(fold, data.genuine)))
        return screen

    def check(self, raw: Raw, coords: np.ndarray | None = None) -> None:
        """Refuse an input in other units or with an undeclared code, given all or a fair sample."""
        if coords is not None:
            self._check_places(coords)
        values = plain_values(raw, self.preprocessor.n_steps)
        if not values.size:
            return
        if not self.is_scene:  # `sift` checks the extremes of a scene, window by window.
            self._check_extremes(values)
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
        # `check` saw only a sample of a scene, so a value beyond training's may still be a code.
        if self.is_scene and causes[Verdict.WHOLE].any():
            self._check_extremes(
                values[verdicts != Verdict.FLAT] if counts[Verdict.FLAT] else values
            )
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
        return judge(values, gaps, self.limits, seen, believed, self.is_scene, is_strict)

    def _check_extremes(self, values: np.ndarray) -> None:
        """Refuse a code such as -9999, however few rows hold it."""
        low, high = self.ranges.quantiles[[0, -1]]
        ends, margin = span_of(values), (high - low) / 10
        beyond = self.judged & ((ends < low - margin) | (ends > high + margin))
        for end, feature in np.argwhere(beyond):
            code = usual_code(ends[end, [feature]])
            # 9999 can be a true price or distance, so it is a code only if no value is near it.
            # A negative code in a feature that was never negative needs no such test.
            if code and (code < 0 <= low[feature] or self._is_alone(values, feature, code)):
                self._refuse_code(feature, code)

    def _is_alone(self, values: np.ndarray, feature: int, code: float) -> bool:
        known = self.ranges.quantiles[:, feature]
        return fill_value(np.append(finite(values[..., feature]), known)) == code

    def _check_codes(self, values: np.ndarray) -> None:
        """Refuse any fill value that lies outside a feature's training values."""
        for feature in np.flatnonzero(self.judged).tolist():
            known, own = self.ranges.quantiles[:, feature], finite(values[..., feature])
            if len(beyond := own[(own < known[0]) | (own > known[-1])]):
                code = fill_value(np.append(own, known.astype(own.dtype)))
                # A few pixels of glint or cloud saturate. `_check_ends` finds a rare -9999.
                n_glints = len(own) // 100 if self.is_scene and code == 255 else 0
                if code is not None and (beyond == own.dtype.type(code)).sum() > n_glints:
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
        """Refuse the input, or only note the fault if the training ranges are a guess."""
        if self.schema.ranges:
            raise StargeoError(fault)
        self.doubts.append(fault.partition(": ")[0])

    def _key(self, name: str) -> str:
        """Return the override that would accept this feature too, quoted for a shell if need be."""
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
