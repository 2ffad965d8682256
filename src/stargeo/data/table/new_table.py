"""A table to predict for, read as a saved run read its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stargeo.core.errors import StargeoError, suggest
from stargeo.core.names import listed
from stargeo.core.space import Space
from stargeo.data.crs import reproject
from stargeo.data.layout import TableLayout, columns_named, find_column
from stargeo.data.table.cells import CellReader, plain_spelling
from stargeo.data.table.feature_columns import read_feature
from stargeo.data.table.files import naming, read_table
from stargeo.data.table.loader import read_time, with_plain_labels
from stargeo.data.table.locations import USUAL_NAMES, locate


@dataclass(frozen=True)
class PredictionTable:
    """A table to predict for. The fields mean what they do in `TableData`."""

    frame: pd.DataFrame
    features: pd.DataFrame
    all_coords: np.ndarray
    all_time: np.ndarray | None
    notes: dict[str, str]


def read_for_prediction(
    source: str | Path | pd.DataFrame,
    layout: TableLayout,
    space: Space,
    crs: Any = None,
    coords: Sequence[str] | None = None,
    layer: str | None = None,
    encoding: str | None = None,
) -> PredictionTable:
    """Read a table as a run read its own. `crs` and `coords` say how this one differs."""
    if not isinstance(source, pd.DataFrame):
        path = Path(source).expanduser()
        wanted = [*layout.features, *(coords or layout.coords or USUAL_NAMES)]
        frame = read_table(path, wanted, layer, encoding or layout.encoding, prefix="")
        with naming(path):
            return read_for_prediction(frame, layout, space, crs, coords)
    frame = with_plain_labels(source)
    _require_features(frame, layout)
    cells = CellReader(frame, layout.nodata, saved=layout)
    if not coords and all(columns_named(column, frame) for column in layout.coords or ()):
        coords = layout.coords
        if not crs and not space.crs:
            crs = "planar"  # They are the run's own columns, whatever their names suggest.
    places = locate(cells, coords, crs, assumed=space)
    kinds = dict.fromkeys(layout.categories, "category") | dict.fromkeys(layout.dates, "date")
    features = {
        name: read_feature(cells, find_column(name, frame), kinds.get(name, "number"))
        for name in layout.features
    }
    for name in layout.categories:
        features[name] = _spelt_as(pd.Series(features[name]), layout.spellings.get(name, []))
    has_time = layout.time and columns_named(layout.time, frame)
    return PredictionTable(
        frame=frame,
        features=pd.DataFrame(features, index=frame.index),
        all_coords=reproject(places.coords, places.space.crs, space.crs),
        all_time=read_time(cells, str(layout.time), layout.dates) if has_time else None,
        notes=dict(source.attrs.get("notes", {})),
    )


def _spelt_as(categories: pd.Series, known: list[str]) -> pd.Series:
    """Read 7 as the run's 007 and `Clay` as its `clay`, unless the run told such names apart."""
    names = pd.Series(known, dtype="str")
    by_plain = names.set_axis(plain_spelling(names))
    by_plain = by_plain[~by_plain.index.duplicated(keep=False)]
    unseen = pd.Series(categories[~categories.isin(known)].dropna().unique(), dtype="str")
    meant = plain_spelling(unseen).map(by_plain).set_axis(unseen).dropna()
    return categories.map(meant).fillna(categories) if len(meant) else categories


def _require_features(frame: pd.DataFrame, layout: TableLayout) -> None:
    found = {name: columns_named(name, frame) for name in layout.features}
    used = {column for columns in found.values() for column in columns}
    # A column that is one feature's exact name cannot stand in for another as well.
    missing = [n for n, cs in found.items() if not cs or (cs != [n] and cs[0] in found)]
    if not missing:
        return
    series = f" (it needs {layout.steps} steps)" if layout.steps > 1 else ""
    hint = suggest(missing[0], [column for column in frame.columns if column not in used])
    raise StargeoError(
        f"the table lacks {len(missing)} of the run's {len(found)} features{series}, "
        f"{listed(missing)}: add or rename them{f'; {hint}' if hint.endswith('?') else ''}"
    )
