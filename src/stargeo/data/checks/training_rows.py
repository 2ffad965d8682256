"""Data that is legal, but more likely a mistake. Unless it is vouched for, it stops the run."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stargeo.core.errors import StargeoError
from stargeo.core.names import fold, listed
from stargeo.data.copies import MOST_ROWS_TO_JUDGE, is_copy
from stargeo.data.dataset import Dataset, TableData
from stargeo.data.nodata import fill_value, usual_code
from stargeo.data.preprocessing import Raw
from stargeo.data.table.cells import is_whole, plain_spelling
from stargeo.data.table.feature_columns import describe_features, left_out_note

NO_CLASS = re.compile(r"[-.?]|nodata|missing|unknown|unlabell?ed")
FEW_CLASSES = 20  # No more than these are taken for classes without question.


def screened(data: Dataset, raws: list[Raw], rows: list[np.ndarray]) -> list[Raw]:
    """Check the training and the validation rows, and return their features that may be used.

    A table's copies of the target leave `data` here, so that no test label has a say in it.
    """
    refuse_suspect_values(data, raws)
    copies = [] if data.simulated else _copies(data, raws, rows)
    if not copies:
        return raws
    is_table = isinstance(data, TableData)
    if not isinstance(data, TableData) or data.n_steps > 1:
        fix = "add it to dataset.exclude" if is_table else "take it out of dataset.features"
        raise _copy_refusal(copies[0], fix)
    if asked := [name for name in copies if name in data.layout.asked_for]:
        raise _copy_refusal(asked[0], "take it out of dataset.features")
    data.features = data.features.drop(columns=copies)
    data.layout = replace(
        data.layout,
        features=list(data.features),
        categories=[name for name in data.layout.categories if name not in copies],
    )
    data.notes = data.notes | describe_features(data.layout)
    for name in copies:
        data.notes |= left_out_note(name, "it is a copy of the target", "dataset.genuine")
    return [pd.DataFrame(raw).drop(columns=copies) for raw in raws]


def refuse_suspect_values(data: Dataset, raws: list[Raw]) -> None:
    """Refuse fill values and doubtful classes: in all of a table, or in these pixels of a scene."""
    if data.simulated:
        return
    if not _is_genuine(data, data.target_name):
        _check_target(data)
    if isinstance(data, TableData):
        _check_columns(data)
    else:
        _check_bands(data, [np.asarray(raw) for raw in raws if len(raw)])


def _check_target(data: Dataset) -> None:
    is_table = isinstance(data, TableData)
    subject, key = f"the target '{data.target_name}'", "nodata" if is_table else "label_nodata"
    if not data.classes:
        _refuse_fill(fill_value(data.target, data.genuine), subject, key)
        return
    names = [name for name in data.classes.names if not _is_genuine(data, name)]
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(float)
    # A scene's loader has judged its background, and a legend may well end at 254 or 255.
    fill = fill_value(numbers) if is_table else None
    _refuse_fill(fill or usual_code(np.append(numbers, 0)), subject, key)
    _refuse_lookalikes(data.classes.names, data.target_name)
    if not is_table:
        return
    if blank := [name for name in names if NO_CLASS.fullmatch(fold(name))]:
        raise StargeoError(
            f"{subject} has the class '{blank[0]}', which seems to mark rows without a label: add "
            f"it to dataset.nodata, or to dataset.genuine if it is a class"
        )
    if _are_amounts(numbers, len(data.target)):
        raise StargeoError(
            f"{subject} holds {len(numbers):,} numbers from {numbers.min():g} to "
            f"{numbers.max():g}, which look like amounts: set dataset.task=regression, or add "
            f"'{data.target_name}' to dataset.genuine if they are classes"
        )


def _are_amounts(numbers: np.ndarray, n_rows: int) -> bool:
    """Codes are whole and repeat, and either count up from 0 or 1 or leave wide gaps."""
    if len(numbers) <= FEW_CLASSES or np.isnan(numbers).any():
        return False
    packed = len(numbers) > 0.7 * np.ptp(numbers) and numbers.min() not in (0, 1)
    return packed or not is_whole(numbers) or n_rows < 4 * len(numbers)


def _check_columns(data: TableData) -> None:
    names, width = data.layout.features, len(data.bands)
    for index, band in enumerate(data.bands):
        # A series is judged as a whole, since a fill value may cover all rows of a date.
        columns = [name for name in names[index::width] if not _is_genuine(data, name, band)]
        if columns and band in data.layout.categories:
            _refuse_lookalikes(data.features[band].dropna().unique(), band)
        elif columns:
            values = data.features[columns].to_numpy()
            _refuse_fill(fill_value(values, data.genuine), f"column '{band}'")
    places = zip(data.layout.coords or ["x", "y"], data.all_coords.T, strict=True)
    for name, values in [*places, (data.layout.time, data.all_time)]:
        if name and values is not None and not _is_genuine(data, name):
            # A remote site may be visited often, so here it takes a usual code.
            fill = fill_value(values, data.genuine)
            _refuse_fill(fill if fill and usual_code(np.array(fill)) else None, f"column '{name}'")


def _check_bands(data: Dataset, raws: list[np.ndarray]) -> None:
    """Sorting every band would slow a large run, so a sample and the extremes are judged first."""
    ends = [end.reduce(raw, axis=0) for raw in raws for end in (np.fmin, np.fmax)]
    sample = np.concatenate([*(_some(raw) for raw in raws), np.repeat(ends, 100, axis=0)])
    for index, band in enumerate(data.bands):
        if not _is_genuine(data, band) and fill_value(sample[..., index], data.genuine) is not None:
            values = np.concatenate([raw[..., index] for raw in raws])
            _refuse_fill(fill_value(values, data.genuine), f"band '{band}'")


def _copies(data: Dataset, raws: list[Raw], rows: list[np.ndarray]) -> list[str]:
    """Return the columns or bands that copy the target in these rows."""
    judged = np.concatenate([_some(part) for part in rows])
    target = data.target[judged]
    n_groups = len(judged if data.groups is None else np.unique(data.groups[judged]))
    if isinstance(data, TableData):
        copies = []
        for name, column in data.features.iloc[data.rows[judged]].items():
            if is_text := name in data.layout.categories:
                column = pd.Series(pd.factorize(column)[0]).replace(-1, np.nan)
            if is_copy(column.to_numpy(float), target, n_groups, is_text):
                copies.append(str(name))
    else:
        pixels = np.concatenate([_some(np.asarray(raw)) for raw in raws])
        copies = [
            data.bands[band]
            for step, band in np.ndindex(pixels.shape[1:])
            if is_copy(pixels[:, step, band], target, n_groups)
        ]
    return [name for name in copies if not _is_genuine(data, name)]


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[:: 2 * len(rows) // MOST_ROWS_TO_JUDGE + 1]


def _is_genuine(data: Dataset, *names: str) -> bool:
    return any(fold(name) == fold(vouched) for name in names for vouched in data.genuine)


def _refuse_fill(value: float | None, subject: str, key: str = "nodata") -> None:
    if value is not None:
        raise StargeoError(
            f"{subject} holds {value:.15g}, which lies far from its other values, like a code for "
            f"no data: add it to dataset.{key}, or to dataset.genuine if it is real"
        )


def _refuse_lookalikes(names: Sequence[str], column: str) -> None:
    """They are not merged, as `Aa` and `AA` can be two soils."""
    text = pd.Series(names, dtype="str")
    if alike := sorted(text[plain_spelling(text).duplicated(keep=False)]):
        raise StargeoError(
            f"'{column}' holds {listed(alike)}, which differ only in spelling: spell them alike, "
            f"or add '{column}' to dataset.genuine if they are different"
        )


def _copy_refusal(name: str, fix: str) -> StargeoError:
    return StargeoError(
        f"the feature '{name}' is a copy of the labels, which makes every score worthless: {fix}, "
        "or add it to dataset.genuine if it is known without them"
    )
