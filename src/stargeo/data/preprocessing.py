"""From raw features to what methods learn on. Every statistic comes from training rows."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from stargeo.compiled import compiled
from stargeo.errors import StargeoError

# A table's columns, or a scene's (pixels, steps, bands).
Raw: TypeAlias = pd.DataFrame | np.ndarray
MOST_CELLS = 4_000_000_000  # rows x features, after text is encoded


@dataclass(frozen=True)
class Preprocessor:
    """Encodes text, fills gaps and standardises.

    A gap in a series is bridged by a straight line in time. Any other takes the training mean.
    A band has one scale at all steps, so its seasonal shape survives.
    """

    names: list[str]  # of one step's features, after encoding
    n_steps: int
    categories: dict[str, list[str]]  # each text column's values
    offset: np.ndarray
    scale: np.ndarray  # 0 for a constant feature, which is then ignored

    @classmethod
    def fit(cls, raw: Raw, names: list[str], n_steps: int) -> "Preprocessor":
        """Learn from the training rows. `names` are those of one step's raw features."""
        categories = {}
        if isinstance(raw, pd.DataFrame):
            text = [name for name in raw if not pd.api.types.is_float_dtype(raw[name])]
            categories = {name: sorted(raw[name].dropna().unique()) for name in text}
            if categories and n_steps > 1:
                raise StargeoError(f"{text[0]} holds text, which cannot be part of a time series")
            names = [name for name in names if name not in categories]
            names = _with_indicators(names, categories)
        offset, scale = _moments(_as_numbers(raw, categories, n_steps))
        # Indicators stay within 1, or a rare category would dwarf every other feature.
        first_indicator = len(names) - sum(map(len, categories.values()))
        scale[first_indicator:] = scale[first_indicator:] > 0
        return cls(names, n_steps, categories, offset, scale)

    def transform(self, raw: Raw) -> np.ndarray:
        """Return float32 features. A float32 array is changed in place, to save its memory."""
        values = _as_numbers(raw, self.categories, self.n_steps)
        result = values if values.dtype == np.float32 else np.empty(values.shape, np.float32)
        gain = np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)
        _standardise(values, self.offset, gain, result)
        return result[:, 0] if self.n_steps == 1 else result

    def repairs(self, table: pd.DataFrame) -> dict[str, dict[str, int]]:
        """Count, by column, the cells that `transform` has to fill in."""
        empty = table.isna().sum()
        unseen = {
            name: (table[name].notna() & ~table[name].isin(known)).sum()
            for name, known in self.categories.items()
        }
        return {
            "empty_cells": {name: int(count) for name, count in empty.items() if count},
            "unseen_categories": {name: int(count) for name, count in unseen.items() if count},
        }


def has_data(pixels: np.ndarray) -> np.ndarray:
    """Return which of (pixels, steps, bands) hold any observation at all."""
    return _any_finite(pixels.reshape(len(pixels), pixels.shape[1] * pixels.shape[2]))


def _with_indicators(names: list[str], categories: dict[str, list[str]]) -> list[str]:
    """Add a name for each category. Results are keyed by name, so no two may be alike."""
    distinct = dict.fromkeys(names)
    for name in (f"{column}={value}" for column in categories for value in categories[column]):
        while name in distinct:
            name += " (category)"
        distinct[name] = None
    return list(distinct)


def _as_numbers(raw: Raw, categories: dict[str, list[str]], n_steps: int) -> np.ndarray:
    """Return (rows, steps, features). An unseen category is as unknown as an empty cell."""
    if isinstance(raw, np.ndarray):
        return np.ascontiguousarray(raw)
    width = raw.shape[1] + sum(len(known) - 1 for known in categories.values())
    if len(raw) * width > MOST_CELLS:
        raise StargeoError(
            f"{len(raw):,} rows of {width:,} encoded features pass the limit of {MOST_CELLS:,} "
            "values: list fewer columns in dataset.features"
        )
    parts = [raw.drop(columns=list(categories)).to_numpy(np.float64)]
    for name, known in categories.items():
        found = pd.Index(known).get_indexer(raw[name])[:, None]
        parts.append(np.where(found < 0, np.nan, found == np.arange(len(known))))
    return np.ascontiguousarray(np.hstack(parts)).reshape(len(raw), n_steps, width // n_steps)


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
