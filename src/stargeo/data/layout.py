"""Which columns of a table have which role, and how columns are found by name."""

from dataclasses import dataclass, field

import pandas as pd

from stargeo.core.errors import StargeoError, suggest
from stargeo.core.names import fold, listed


@dataclass(frozen=True)
class TableLayout:
    """All that a saved run needs to read another table as it read its own. JSON values only."""

    features: list[str]  # time-major where steps > 1
    steps: int = 1
    categories: list[str] = field(default_factory=list)  # the features that hold categories
    dates: list[str] = field(default_factory=list)  # the columns that hold dates
    target: str | None = None
    coords: list[str] | None = None  # None: the geometry
    time: str | None = None
    nodata: list[str] = field(default_factory=list)  # what else marks an empty cell
    decimal: str | None = None  # the decimal mark by which 1,234 and 1.234 were read
    encoding: str = "utf-8"
    marks_shown: str = ""  # the decimal marks that the table's own numbers left in no doubt
    day_first: dict[str, bool] = field(default_factory=dict)  # for dates such as 02/03/2020
    spellings: dict[str, list[str]] = field(default_factory=dict)  # of each column's categories
    asked_for: list[str] = field(default_factory=list)  # the features that the user named in full


def columns_named(name: str, frame: pd.DataFrame) -> list[str]:
    """Return the column with exactly this name, or else those that differ only in spelling."""
    if name in frame.columns:
        return [name]
    folded = fold(name)
    return [column for column in frame.columns if fold(column) == folded]


def find_column(name: str, frame: pd.DataFrame, key: str | None = None) -> str:
    """Return the one column that `name` means. `key` is the setting that named it."""
    found = columns_named(str(name), frame)
    if len(found) == 1:
        return found[0]
    asked = f"'{name}' ({key})" if key else f"'{name}'"
    if found:
        raise StargeoError(f"the column {asked} could be {listed(found)}: spell it exactly")
    raise StargeoError(f"there is no column {asked}: {suggest(str(name), frame.columns)}")
