"""What the user declares about imagery and its labels: values that are gaps, or genuine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stargeo.core.errors import StargeoError, suggest
from stargeo.core.names import fold


def as_list(setting: Any) -> list[Any]:
    """Return a setting that holds nothing, one entry or several as a list."""
    if isinstance(setting, list | tuple):
        return list(setting)
    return [] if setting is None else [setting]


def label_blanks(label_nodata: Any) -> list[float]:
    """Return the numbers of dataset.label_nodata."""
    blanks = as_list(label_nodata)
    if not all(isinstance(blank, int | float) for blank in blanks):
        raise StargeoError(f"dataset.label_nodata is {label_nodata}: give a number, or several")
    return blanks


def is_vouched_for(values: float | np.ndarray, genuine: Sequence[str]) -> bool:
    """Say whether the value, or one of several, is among the entries of dataset.genuine."""
    return any(np.isclose(values, each, rtol=1e-7, atol=0).any() for each in _numbers(genuine))


def check_genuine(genuine: Sequence[str], names: Sequence[str]) -> None:
    """Refuse an entry of dataset.genuine that is neither a number nor one of the names."""
    for entry, number in zip(genuine, _numbers(genuine), strict=True):
        if np.isnan(number) and fold(entry) not in map(fold, names):
            raise StargeoError(
                f"dataset.genuine holds '{entry}', which is no number, band or class: "
                f"{suggest(entry, names)}"
            )


def _numbers(entries: Sequence[str]) -> np.ndarray:
    return pd.to_numeric(pd.Series(entries), errors="coerce").to_numpy(np.float64)
