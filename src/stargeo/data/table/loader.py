"""`dataset=table`: a user's own table, read for training."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stargeo.core.errors import Fact, StargeoError
from stargeo.core.names import listed, natural
from stargeo.core.samples import Task
from stargeo.data.dataset import TableData
from stargeo.data.layout import TableLayout, columns_named, find_column
from stargeo.data.table.cells import CellReader
from stargeo.data.table.feature_columns import (
    FeatureReader,
    describe_features,
    matching,
    time_major,
)
from stargeo.data.table.files import check_size, column_names, companions, naming, read_table
from stargeo.data.table.locations import USUAL_NAMES, geometry_column, locate
from stargeo.data.table.target import encode_classes, read_target

DECIMAL_MARKS = {"point": ".", "comma": ","}


def load(
    path: str | Path,
    target: str,
    *,
    coords: Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    layer: str | None = None,
    encoding: str = "utf-8",
    split_columns: Sequence[str] = (),
    **settings: Any,
) -> TableData:
    """Read a table file. The other `settings` of configs/dataset/table.yaml are `from_frame`'s."""
    path = Path(path).expanduser()
    wanted = [target, *(coords or USUAL_NAMES), *_as_list(features)]
    frame = read_table(path, wanted, layer and str(layer), encoding)
    with naming(path):
        data = from_frame(
            frame,
            name=path.name,
            target=target,
            coords=coords,
            features=features,
            split_columns=split_columns,
            **settings,
        )
    return replace(data, files=companions(path), layout=replace(data.layout, encoding=encoding))


def from_frame(
    frame: pd.DataFrame,
    *,
    name: str = "table",
    target: str,
    task: Task | None = None,
    coords: Sequence[str] | None = None,
    crs: Any = None,
    features: Sequence[str] | None = None,
    time: str | None = None,
    steps: int = 1,
    nodata: Any = None,
    genuine: Any = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    decimal: str | None = None,
    split_columns: Sequence[str] = (),
    simulated: bool = False,
) -> TableData:
    """Turn a pandas or geopandas frame into a data set. The frame is not changed."""
    if decimal not in (None, *DECIMAL_MARKS) or steps < 1:
        raise StargeoError("dataset.decimal must be point or comma, and dataset.steps 1 or more")
    notes = dict(frame.attrs.get("notes", {}))
    frame = with_plain_labels(frame)
    markers, vouched = _as_text(nodata), _as_text(genuine)
    cells = CellReader(frame, markers, DECIMAL_MARKS[decimal] if decimal else None)
    target = find_column(target, frame, "dataset.target")
    places = locate(cells, coords, crs)
    if target in (places.columns or ()):
        raise StargeoError(f"'{target}' is both the target and a coordinate: set dataset.coords")
    if not coords and places.columns:
        notes["coords"] = Fact(f"taken from the columns {listed(places.columns)}")
    time = None if time is None else find_column(time, frame, "dataset.time")
    dates = [time] if time and cells.kind(time) == "date" else []
    all_time = read_time(cells, time, dates) if time else None

    task, labels = read_target(cells, target, task)
    gaps = {"empty target": labels.isna(), "empty coordinates": np.isnan(places.coords[:, 0])}
    if all_time is not None:
        gaps["empty time"] = np.isnan(all_time)
    rows, left_out = _complete_rows(gaps)
    values, classes = labels.iloc[rows].to_numpy(), None
    if task == "classification":
        values, classes = encode_classes(labels.iloc[rows], target)
    _check_vouched(vouched, frame, classes.names if classes else [], steps)

    barred = [find_column(column, frame, "the split's column") for column in split_columns]
    barred += matching(_as_list(exclude), frame, "dataset.exclude")
    if features is None:
        barred += [target, time or "", geometry_column(frame) or "", *(places.columns or ())]
        candidates = list(frame.columns)
    else:
        candidates = matching(_as_list(features), frame, "dataset.features")
        if target in candidates:
            raise StargeoError(f"the target '{target}' is in dataset.features: take it out")
        if unused := [column for column in candidates if column in barred]:
            notes["not features"] = Fact(f"{listed(unused)}, excluded or used by the split")
    categorical = matching(_as_list(categorical), frame, "dataset.categorical")
    # A wildcard may catch an ID or a copy of the target as easily as the default does.
    asked_for = [c for name in _as_list(features) for c in columns_named(str(name), frame)]
    reader = FeatureReader(cells, places.coords, categorical, steps, notes)
    columns = reader.read([c for c in candidates if c not in barred], asked_for)
    if steps == 1:
        order = sorted(columns, key=natural)
    else:
        order = time_major(list(columns), steps, keep_order=len(asked_for) == len(candidates))

    layout = TableLayout(
        features=order,
        steps=steps,
        categories=sorted(reader.categories),
        dates=sorted({*dates, *reader.dates}),
        target=target,
        coords=places.columns,
        time=time,
        nodata=markers,
        decimal=cells.table_mark,
        marks_shown=cells.marks_shown,
        day_first=cells.day_first,
        spellings={c: sorted(pd.Series(columns[c]).dropna().unique()) for c in reader.categories},
        asked_for=asked_for,
    )
    return TableData(
        name=name,
        simulated=simulated,
        task=task,
        target_name=target,
        target=values,
        classes=classes,
        coords=places.coords[rows],
        space=places.space,
        time=None if all_time is None else all_time[rows],
        rows_read=len(frame),
        left_out=left_out,
        notes=notes | describe_features(layout),
        genuine=vouched,
        frame=frame,
        rows=rows,
        features=pd.DataFrame({column: columns[column] for column in order}, index=frame.index),
        all_coords=places.coords,
        all_time=all_time,
        layout=layout,
    )


def with_plain_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with rows numbered from 0 and text for column names."""
    if not len(frame):
        raise StargeoError("the table has no data rows: check the file or the filter that made it")
    check_size(len(frame), len(frame.columns), "the table")
    is_data = any(level is not None and level not in frame for level in frame.index.names)
    frame = frame.reset_index(drop=not is_data)
    frame.attrs = {}
    return frame.set_axis(column_names(frame.columns, "the table"), axis=1)


def read_time(cells: CellReader, name: str, dates: list[str]) -> np.ndarray:
    """Return each row's period: days since 1970 if the column is one of `dates`."""
    column = find_column(name, cells.frame)
    if name in dates:
        return cells.days(column)
    periods = cells.with_nodata([])  # Period 0 is never nodata.
    return periods.numbers(column, ", or write dates as 2020-03-31")


def _complete_rows(gaps: dict[str, Any]) -> tuple[np.ndarray, dict[str, int]]:
    """Return the rows without a gap, and how many others each kind of gap was first to rule out."""
    has_gap = np.column_stack(list(gaps.values()))
    counts = np.bincount(has_gap.argmax(axis=1)[has_gap.any(axis=1)], minlength=len(gaps))
    left_out = {reason: int(count) for reason, count in zip(gaps, counts, strict=True) if count}
    rows = np.flatnonzero(~has_gap.any(axis=1))
    if not len(rows):
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in left_out.items())
        raise StargeoError(f"no row is usable ({reasons}): check the columns and dataset.nodata")
    return rows, left_out


def _check_vouched(vouched: list[str], frame: pd.DataFrame, classes: list[str], steps: int) -> None:
    """Refuse an entry of dataset.genuine that is no number, class, column or band of a series."""
    for name in vouched:
        in_series = steps > 1 and any(name in column for column in frame)
        if pd.isna(pd.to_numeric(name, errors="coerce")) and name not in classes and not in_series:
            find_column(name, frame, "dataset.genuine")


def _as_text(values: Any) -> list[str]:
    return [str(value).removesuffix(".0") for value in _as_list(values)]


def _as_list(values: Any) -> list[Any]:
    if values is None:
        return []
    return [values] if np.isscalar(values) else list(values)
