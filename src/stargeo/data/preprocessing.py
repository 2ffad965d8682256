"""From raw features to what methods learn on. Every statistic comes from training rows."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from stargeo.core.compiled import compiled
from stargeo.core.errors import StargeoError
from stargeo.data.category_effects import category_effects, responses

# A table's columns, or a scene's (pixels, steps, bands).
Raw: TypeAlias = pd.DataFrame | np.ndarray
MOST_CELLS = 4_000_000_000  # rows x features, after text is encoded
# Past this many indicators over all training rows, the widest text columns are coded by effect.
MOST_INDICATORS = 10_000_000
FEW_CATEGORIES = 32  # A column of no more always has indicators.
CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Preprocessor:
    """Encodes text, fills gaps and standardises.

    A gap in a series is bridged by a straight line in time. Any other takes the training mean.
    A band has one scale at all steps, so its seasonal shape survives.
    """

    names: list[str]  # of one step's features, after encoding
    n_steps: int
    categories: dict[str, list[str]]  # the values of each text column that has indicators
    offset: np.ndarray
    scale: np.ndarray  # 0 for a constant feature, which is then ignored
    # The values of each other text column, and the (values, columns) effects that code them.
    coded: dict[str, list[str]] = field(default_factory=dict)
    effects: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def fit(cls, raw: Raw, names: list[str], n_steps: int) -> "Preprocessor":
        """Learn from the training rows. `names` are those of one step's raw features."""
        if isinstance(raw, np.ndarray):
            return cls(names, n_steps, {}, *_moments(np.ascontiguousarray(raw)))
        categories = _categories(raw)
        if categories and n_steps > 1:
            raise StargeoError(
                f"{next(iter(categories))} holds text, which cannot be part of a time series"
            )
        names = _distinct([name for name in names if name not in categories], categories)
        moments = [_moments(plain_values(raw.drop(columns=list(categories)), n_steps))]
        for name, known in categories.items():
            shares = raw[name].value_counts(normalize=True)[known].to_numpy()
            # Indicators stay within 1, or a rare category would dwarf every other feature.
            moments.append((shares, (shares < 1).astype(float)))
        offset, scale = map(np.concatenate, zip(*moments, strict=True))
        return cls(names, n_steps, categories, offset, scale)

    @classmethod
    def fit_transform(
        cls,
        raw: Raw,
        names: list[str],
        n_steps: int,
        target: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> tuple["Preprocessor", np.ndarray]:
        """Learn from the training rows, and return their features. An array is changed in place."""
        if isinstance(raw, np.ndarray) or not (coded := _too_wide(raw, n_steps)):
            fitted = cls.fit(raw, names, n_steps)
            return fitted, fitted.transform(raw, in_place=True)
        narrow = raw.drop(columns=list(coded))
        plain = cls.fit(narrow, [name for name in names if name not in coded], n_steps)
        others = plain.transform(narrow)
        codes = [pd.Index(known).get_indexer(raw[name]) for name, known in coded.items()]
        effects, held_out = category_effects(codes, others, responses(target), groups)
        codings, width = np.hstack(held_out), effects[0].shape[1]
        offset, scale = _moments(codings[:, None])
        added = [f"{name} (effect {index + 1})" for name in coded for index in range(width)]
        fitted = cls(
            _distinct([*added, *plain.names], {}),
            n_steps,
            plain.categories,
            np.append(offset, plain.offset),
            np.append(scale, plain.scale),
            coded,
            dict(zip(coded, effects, strict=True)),
        )
        codings = (codings - offset) / np.where(scale > 0, scale, np.inf)
        return fitted, np.hstack([codings.astype(np.float32), others])

    def transform(self, raw: Raw, in_place: bool = False) -> np.ndarray:
        """Return float32 features. `in_place` saves the memory of a float32 array of our own."""
        gain = np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)
        shape = len(raw), self.n_steps, len(self.names)
        if isinstance(raw, np.ndarray):
            values = np.ascontiguousarray(raw)
            reused = in_place and values.dtype == np.float32
            result = values if reused else np.empty(values.shape, np.float32)
            _standardise(values, self.offset, gain, result)
        elif np.prod(shape) > MOST_CELLS:
            raise StargeoError(
                f"{len(raw):,} rows of {shape[1] * shape[2]:,} encoded features pass the limit of "
                f"{MOST_CELLS:,} values: list fewer columns in dataset.features"
            )
        else:
            result = np.empty(shape, np.float32)
            for part in self.parts(len(raw)):
                _standardise(self._encoded(raw.iloc[part]), self.offset, gain, result[part])
        return result[:, 0] if self.n_steps == 1 else result

    def parts(self, n_rows: int) -> list[slice]:
        """Cut rows into runs whose encoded features take little memory."""
        size = CELLS_AT_ONCE // max(self.n_steps * len(self.names), 1) + 1
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def known_text(self) -> dict[str, list[str]]:
        """Return the values that each text column had in training."""
        return self.categories | self.coded

    def _encoded(self, table: pd.DataFrame) -> np.ndarray:
        """Return (rows, steps, features). An unseen category is as unknown as an empty cell."""
        text = self.known_text()
        codes = {name: pd.Index(known).get_indexer(table[name]) for name, known in text.items()}
        parts = [
            np.where(codes[name][:, None] < 0, np.nan, effects[codes[name]])
            for name, effects in self.effects.items()
        ]
        parts.append(table.drop(columns=list(text)).to_numpy(np.float64))
        for name, known in self.categories.items():
            found = codes[name][:, None]
            parts.append(np.where(found < 0, np.nan, found == np.arange(len(known))))
        shape = len(table), self.n_steps, len(self.names)
        return np.ascontiguousarray(np.hstack(parts)).reshape(shape)

    def repairs(self, table: pd.DataFrame) -> dict[str, dict[str, int]]:
        """Count, by column, the cells that `transform` has to fill in."""
        empty = table.isna().sum()
        unseen = {
            name: (table[name].notna() & ~table[name].isin(known)).sum()
            for name, known in self.known_text().items()
        }
        return {
            "empty_cells": {name: int(count) for name, count in empty.items() if count},
            "unseen_categories": {name: int(count) for name, count in unseen.items() if count},
        }


def has_data(pixels: np.ndarray) -> np.ndarray:
    """Return which of (pixels, steps, bands) hold any observation at all."""
    return _any_finite(pixels.reshape(len(pixels), pixels.shape[1] * pixels.shape[2]))


def plain_values(raw: Raw, n_steps: int) -> np.ndarray:
    """Return (rows, steps, raw features), with NaN for gaps and a number for each text."""
    if isinstance(raw, np.ndarray):
        return np.ascontiguousarray(raw)
    values = np.empty(raw.shape)
    for index, (_, cells) in enumerate(raw.items()):
        is_text = _is_text(cells)
        values[:, index] = (
            np.where(cells.isna(), np.nan, cells.factorize()[0]) if is_text else cells
        )
    return values.reshape(len(raw), n_steps, raw.shape[1] // n_steps)


def _is_text(cells: pd.Series) -> bool:
    return not pd.api.types.is_float_dtype(cells)


def _categories(table: pd.DataFrame) -> dict[str, list[str]]:
    return {name: sorted(table[name].dropna().unique()) for name in table if _is_text(table[name])}


def _too_wide(table: pd.DataFrame, n_steps: int) -> dict[str, list[str]]:
    """Return the text columns whose indicators would take too much memory."""
    wide, n_cells = {}, 0
    for name, known in sorted(_categories(table).items(), key=lambda item: len(item[1])):
        n_cells += len(table) * len(known)
        if n_cells > MOST_INDICATORS and len(known) > FEW_CATEGORIES and n_steps == 1:
            wide[name] = known
    return wide


def _distinct(names: list[str], categories: dict[str, list[str]]) -> list[str]:
    """Add a name for each category. Results are keyed by name, so no two may be alike."""
    distinct: dict[str, None] = {}
    indicators = [f"{column}={value}" for column in categories for value in categories[column]]
    for name in names + indicators:
        while name in distinct:
            name += " (category)"
        distinct[name] = None
    return list(distinct)


@compiled
def _any_finite(values: np.ndarray) -> np.ndarray:
    found = np.zeros(len(values), np.bool_)
    for row in range(len(values)):
        for value in values[row]:
            if np.isfinite(value):
                found[row] = True
                break
    return found


@compiled
def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's mean and standard deviation over its finite values."""
    n_rows, n_steps, n_features = values.shape
    count, origin = np.zeros(n_features), np.zeros(n_features)
    total, squares = np.zeros(n_features), np.zeros(n_features)
    for row in range(n_rows):
        for step in range(n_steps):
            for feature in range(n_features):
                value = values[row, step, feature]
                if np.isfinite(value):
                    if count[feature] == 0:  # Sums about a real value keep their precision.
                        origin[feature] = value
                    count[feature] += 1
                    total[feature] += value - origin[feature]
                    squares[feature] += (value - origin[feature]) ** 2
    for feature in range(n_features):
        n = max(count[feature], 1.0)
        origin[feature] += total[feature] / n
        squares[feature] = np.sqrt(max(squares[feature] / n - (total[feature] / n) ** 2, 0.0))
    return origin, squares


@compiled
def _standardise(values: np.ndarray, offset: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    n_rows, n_steps, n_features = values.shape
    for row in range(n_rows):
        whole = True
        for step in range(n_steps):
            for feature in range(n_features):
                value = np.float32((values[row, step, feature] - offset[feature]) * gain[feature])
                out[row, step, feature] = value
                whole &= np.isfinite(value)
        if not whole:
            for feature in range(n_features):
                _bridge_gaps(out, row, feature)


@compiled(inline="always")
def _bridge_gaps(series: np.ndarray, row: int, feature: int) -> None:
    """Interpolate between observations, hold the first and last, and use 0 if there are none."""
    last_step, last = -1, np.float32(0)
    for step in range(series.shape[1]):
        value = series[row, step, feature]
        if np.isfinite(value):
            for gap in range(last_step + 1, step):
                behind = (step - gap) / (step - last_step) if last_step >= 0 else 0.0
                series[row, gap, feature] = value + behind * (last - value)
            last_step, last = step, value
    for gap in range(last_step + 1, series.shape[1]):
        series[row, gap, feature] = last
