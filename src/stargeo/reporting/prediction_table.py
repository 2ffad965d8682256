"""predictions.csv: the input's own rows and columns, then ours."""

from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from stargeo.data.samples import Samples
from stargeo.data.splits import Role
from stargeo.errors import StargeoError
from stargeo.fitted import Answer, FittedModel, Schema
from stargeo.reporting.spreadsheet import write_csv


class Table(Protocol):
    """A table that was read for training or for prediction."""

    @property
    def features(self) -> pd.DataFrame: ...
    @property
    def all_coords(self) -> np.ndarray: ...
    @property
    def all_time(self) -> np.ndarray | None: ...


def located_rows(model: FittedModel, table: Table) -> tuple[np.ndarray, Samples]:
    """Return the rows that have a place, and a period if others do, and their samples."""
    located = np.isfinite(table.all_coords).all(axis=1)
    if table.all_time is not None:
        located &= np.isfinite(table.all_time)
    if not len(rows := np.flatnonzero(located)):
        raise StargeoError("no row of the input has coordinates")
    period = None if table.all_time is None else table.all_time[rows]
    return rows, model.samples(table.features.iloc[rows], table.all_coords[rows], period)


def write_prediction_table(
    frame: pd.DataFrame,
    rows: np.ndarray,
    answer: Answer,
    schema: Schema,
    path: Path | None,
    roles: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return `frame` with the answer for its `rows` added, and write it if there is a path."""
    columns: dict[str, object] = {"prediction": answer.prediction}
    if answer.partition is not None:
        columns["partition"] = pd.array(answer.partition, "Int64")
    columns |= answer.interval()
    if (classes := schema.classes) and answer.probabilities is not None:
        numbered = classes.names == [str(code) for code in classes.codes]
        labels = pd.array(classes.codes, "Int64") if numbered else pd.array(classes.names, "str")
        columns["prediction"] = labels[answer.prediction]
        shares = answer.probabilities.astype(np.float64).round(6)
        columns["confidence"] = shares.max(axis=1)
        columns |= {f"p_{name}": shares[:, index] for index, name in enumerate(classes.names)}
    added = pd.DataFrame(columns, index=rows).reindex(range(len(frame)))
    if roles is not None:
        added["split"] = pd.array([role.name.lower() for role in Role], "str")[roles]
    table = pd.concat([_made_room(frame, list(added)).reset_index(drop=True), added], axis=1)
    if path:
        write_csv(table, path)
    return table


def _made_room(frame: pd.DataFrame, ours: list[str]) -> pd.DataFrame:
    """Rename input columns that have one of our names, in any letter case."""
    clashing = {name.casefold() for name in ours}
    taken = {str(name).casefold() for name in frame} | clashing
    renamed = {}
    for name in frame:
        if str(name).casefold() in clashing:
            renamed[name] = f"{name}_input"
            while renamed[name].casefold() in taken:
                renamed[name] += "_input"
    return pd.DataFrame(frame).rename(columns=renamed)
