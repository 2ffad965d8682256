"""predictions.csv: the input's own rows and columns, then ours."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import pandas as pd

from stargeo.core.errors import StargeoError
from stargeo.core.names import listed
from stargeo.core.samples import Samples
from stargeo.data.splits.roles import Role
from stargeo.inference.answer import Answer
from stargeo.inference.fitted import CHUNK, FittedModel
from stargeo.methods.interface import Method
from stargeo.methods.prediction import Layer


class Table(Protocol):
    """A table that was read for training or for prediction."""

    @property
    def features(self) -> pd.DataFrame: ...
    @property
    def all_coords(self) -> np.ndarray: ...
    @property
    def all_time(self) -> np.ndarray | None: ...


def located_rows(table: Table) -> np.ndarray:
    """Return the rows that have a place, and a period if others do."""
    located = np.isfinite(table.all_coords).all(axis=1)
    if table.all_time is not None:
        located &= np.isfinite(table.all_time)
    if not len(rows := np.flatnonzero(located)):
        raise StargeoError("no row of the input has coordinates")
    return rows


def samples_of(model: FittedModel, table: Table, rows: np.ndarray) -> Samples:
    """Return the samples of some located rows."""
    period = None if table.all_time is None else table.all_time[rows]
    return model.samples(table.features.iloc[rows], table.all_coords[rows], period)


def predict_parts(
    model: FittedModel, table: Table, rows: np.ndarray, stage: Method | None = None
) -> Iterator[tuple[np.ndarray, Answer]]:
    """Yield some located rows with their answer, in parts that take little memory."""
    for encoded in model.preprocessor.parts(len(rows)):
        for part in np.split(rows[encoded], range(CHUNK, len(rows[encoded]), CHUNK)):
            yield part, model.predict(samples_of(model, table, part), stage)


def predict_rows(model: FittedModel, table: Table, rows: np.ndarray) -> Answer:
    """Return the layers of some located rows."""
    return Answer.joined([answer.without_law() for _, answer in predict_parts(model, table, rows)])


def repair_notes(model: FittedModel, table: Table, rows: np.ndarray) -> dict[str, str]:
    """Say which cells of the predicted rows were filled in."""
    return {
        f"{kind.replace('_', ' ')}, filled from training rows": (
            f"{sum(counts.values()):,}, in {listed(counts)}"
        )
        for kind, counts in model.preprocessor.repairs(table.features.iloc[rows]).items()
        if counts
    }


def with_predictions(
    frame: pd.DataFrame,
    rows: np.ndarray,
    answer: Answer,
    roles: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return a frame like `frame`, with its index and geometry, and the answer for its `rows`."""
    columns = {layer.name: _column(layer, values) for layer, values in answer.layers.items()}
    added = pd.DataFrame(columns, index=rows).reindex(range(len(frame)))
    if roles is not None:
        added["split"] = pd.array([role.name.lower() for role in Role], "str")[roles]
    # Joined by position, as an index may repeat.
    table = pd.concat([_made_room(frame, list(added)).reset_index(drop=True), added], axis=1)
    return table.set_axis(frame.index)


def _column(layer: Layer, values: np.ndarray) -> object:
    """Return a layer as a table holds it, in a type that allows empty cells."""
    if layer.units == "class" and (classes := layer.legend):
        numbered = classes.names == [str(code) for code in classes.codes]
        labels = pd.array(classes.codes, "Int64") if numbered else pd.array(classes.names, "str")
        return labels[values]
    if layer.units == "probability":
        return values.astype(np.float64).round(6)
    return pd.array(values, "Int64") if layer.is_integer and values.dtype.kind != "f" else values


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
    return frame.rename(columns=renamed)
