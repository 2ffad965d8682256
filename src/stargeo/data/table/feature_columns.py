"""Which columns of a table are features, and in what order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from stargeo.core.errors import Fact, StargeoError
from stargeo.core.names import fold, listed, natural, words
from stargeo.data.copies import FEWEST_ROWS_TO_JUDGE, MOST_ROWS_TO_JUDGE
from stargeo.data.layout import TableLayout, columns_named, find_column
from stargeo.data.splits.clusters import FEWEST_GROUPS
from stargeo.data.splits.groups import SITE_COLUMN
from stargeo.data.table.cells import CellReader, is_whole

MOST_CATEGORIES = 1_000
EMPTY = "it is empty"
ID_WORD = re.compile(
    r"[fgou]?id|uuid|guid|key|fips|identifier|placekey|"
    r"(geo|object|row|site|station|plot|point|sample|field|parcel|record)id"
)
# Names that mean an ID only if no value repeats.
ROW_LABEL = re.compile(
    r"level0|index|idx|(row|record|sample|site|station|plot|point|parcel|field|tract|zip)?"
    r"(no|nr|num|number|code)?\.?"
)
SPLIT_VALUE = r"(?i)train(ing)?|val(id|idation|idate)?|dev|test(ing)?|hold-?out"
# Where a name may give its step: a date, or its first, last or second number.
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
MONTH_IN_NAME = (
    rf"(?i)(.*?)(?<![a-z])((?:{'|'.join(MONTHS)})"
    r"(?:r?uary|ch|il|e|y|ust|t|t?ember|o?ber)?)(?![a-z])(.*)"
)
STEP_IN_NAME = [
    MONTH_IN_NAME,
    r"(.*?)(\d{4}[-_.]\d\d(?:[-_.]\d\d)?)(?!\d)(.*)",
    r"(\D*)(\d+)(.*)",
    r"(.*?)(\d+)(\D*)",
    r"(\D*\d+\D+)(\d+)(.*)",
]


@dataclass
class FeatureReader:
    """Reads a table's features, and notes the columns that it leaves out."""

    cells: CellReader
    coords: np.ndarray
    categorical: list[str]
    steps: int
    notes: dict[str, str]
    categories: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)

    def read(self, names: list[str], asked_for: list[str]) -> dict[str, np.ndarray | pd.Series]:
        """Return the columns' values. A suspect one is kept only if it was `asked_for`."""
        features, asked = {}, set(asked_for)
        for name in names:
            reason = None if name in asked else self._unfit_name(name)
            if not reason:
                kind = "category" if name in self.categorical else self.cells.kind(name)
                if kind == "date" and name not in asked:
                    reason = "it holds dates, which dataset.time can use"
            if not reason:
                values = read_feature(self.cells, name, kind)
                reason = self._unfit_values(name, values)
                if name in asked or name in self.categorical or not reason:
                    self._accept(name, kind, values, reason)
                    features[name] = values
                    continue
            self.notes |= left_out_note(name, reason, "dataset.features")
        return features

    def _accept(
        self, name: str, kind: str, values: np.ndarray | pd.Series, doubt: str | None
    ) -> None:
        if doubt == EMPTY:
            raise StargeoError(
                f"column '{name}' is empty: check dataset.nodata, or add it to dataset.exclude"
            )
        if doubt:
            self.notes[f"column '{name}'"] = f"a feature as asked, although {doubt}"
        if kind == "date":
            self.dates.append(name)
        if not isinstance(values, pd.Series):
            return
        self.categories.append(name)
        if self.steps > 1:
            raise StargeoError(
                f"column '{name}' holds categories, but dataset.steps={self.steps} needs numbers: "
                "add it to dataset.exclude"
            )
        if values.nunique() > MOST_CATEGORIES:
            raise StargeoError(
                f"column '{name}' has {values.nunique():,} categories, over the limit of "
                f"{MOST_CATEGORIES:,}: group them, or add it to dataset.exclude"
            )

    def _unfit_name(self, name: str) -> str | None:
        cells, parts = self.cells.frame[name], words(name) or [""]
        if cells.dtype.name == "geometry" or (
            cells.dtype == object and any(map(_is_compound, cells.dropna().head(10)))
        ):
            return "its cells are not single numbers or words"
        if name in self.categorical:
            return None
        if ID_WORD.fullmatch(parts[-1]) or parts[0] == "id":
            top = pd.to_numeric(cells.head(MOST_ROWS_TO_JUDGE).astype("str"), errors="coerce")
            if is_whole(top.to_numpy(float)):
                return "it is named like an ID"
        is_site = SITE_COLUMN.fullmatch(fold(name)) and self.cells.kind(name) == "category"
        if is_site and cells.nunique() >= FEWEST_GROUPS:
            return "it names the sites, and new sites will have other names"
        return "it is named like a split" if fold(name) in ("split", "fold", "cvfold") else None

    def _unfit_values(self, name: str, all_values: np.ndarray | pd.Series) -> str | None:
        is_text = isinstance(all_values, pd.Series)
        if is_text:
            codes, names = pd.factorize(all_values)
            if len(names) and names.str.fullmatch(SPLIT_VALUE).all():
                return "it holds train, val or test"
            if len(names) > max(FEWEST_ROWS_TO_JUDGE, (codes >= 0).sum() / 2):
                return "nearly every row has its own text, like an ID"
            all_values = np.where(codes < 0, np.nan, codes)
        elif _counts_rows(name, np.asarray(all_values)):
            return "it numbers the rows, like an ID"
        if np.isnan(all_values).all():
            return EMPTY if self.steps == 1 or not re.search(r"\d", name) else None
        some = slice(None, None, len(all_values) // MOST_ROWS_TO_JUDGE + 1)
        values, coords = np.asarray(all_values[some]), self.coords[some]
        known = ~np.isnan(values + coords[:, 0])
        values, coords = values[known], coords[known]
        if len(values) < 3 or np.ptp(values) == 0:
            return None
        tolerance = 1e-4 * np.ptp(coords, axis=0)
        if (np.abs(coords - values[:, None]) <= tolerance).all(axis=0).any():
            return "it is a copy of a coordinate"
        return None


def left_out_note(name: str, reason: str, key: str) -> dict[str, str]:
    """Return the note on a column that is no feature, unless `key` lists it."""
    return {f"column '{name}'": f"not a feature, as {reason}; list it in {key} to use it"}


def describe_features(layout: TableLayout) -> dict[str, str]:
    """Return the note that lists a table's features."""
    names = layout.features
    if layout.steps == 1:
        text = f"; as categories: {listed(layout.categories)}" if layout.categories else ""
        return {"features": Fact((listed(names, 12) or "none") + text)}
    width = len(names) // layout.steps
    first, last = listed(names[:width], 3), listed(names[-width:], 3)
    return {"steps": Fact(f"{layout.steps}, from {first} to {last}")}


def read_feature(cells: CellReader, name: str, kind: str) -> np.ndarray | pd.Series:
    """Return a feature as float64, or as text if it holds categories."""
    if kind == "category":
        return cells.categories(name)
    if kind == "date":
        return cells.days(name)
    return cells.numbers(name, ", or list the column in dataset.categorical or dataset.exclude")


def matching(patterns: Sequence[str], frame: pd.DataFrame, key: str) -> list[str]:
    """Return the columns with these names, in which * stands for any text."""
    found = []
    for pattern in map(str, patterns):
        wild = "*" in pattern and not columns_named(pattern, frame)
        matches = [name for name in frame if wild and fnmatchcase(fold(name), fold(pattern))]
        found += matches or [find_column(pattern, frame, key)]
    return list(dict.fromkeys(found))


def time_major(names: list[str], steps: int, keep_order: bool) -> list[str]:
    """Order a series' columns step by step: by the steps in their names, if they have any."""
    if not names or len(names) % steps:
        raise StargeoError(
            f"{len(names)} features ({listed(names)}) do not divide into dataset.steps={steps}: "
            "check the steps, or choose the columns with dataset.features or dataset.exclude"
        )
    orders = set()
    for pattern in STEP_IN_NAME:
        found = [re.fullmatch(pattern, name) for name in names]
        places = {(m[2], fold(f"{m[1]}*{m[3]}")): m[0] for m in found if m}
        times, bands = (list(dict.fromkeys(place[i] for place in places)) for i in (0, 1))
        if len(times) == steps and len(places) == len(names) == steps * len(bands):
            if not keep_order:
                times = (
                    _as_season(times) if pattern == MONTH_IN_NAME else sorted(times, key=natural)
                )
            orders.add(tuple(places[t, band] for t in times for band in sorted(bands, key=natural)))
    return list(orders.pop()) if len(orders) == 1 else names


def _as_season(months: list[str]) -> list[str]:
    """Keep months that follow on, even over the new year. Start others after their longest gap."""
    numbers = np.array([MONTHS.index(month[:3].lower()) for month in months])
    if (np.diff(numbers) % 12).sum() < 12:
        return months
    order = np.argsort(numbers)
    gaps = (numbers[order] - np.roll(numbers[order], 1)) % 12
    return [months[index] for index in np.roll(order, -gaps.argmax())]


def _is_compound(cell: object) -> bool:
    return isinstance(cell, bytes | list | dict | tuple | np.ndarray)


def _counts_rows(name: str, values: np.ndarray) -> bool:
    """Return whether the values are whole, distinct, and too tightly packed for measurements."""
    values = values[~np.isnan(values)]
    if not len(values) or not is_whole(values[:100]):
        return False
    n_rows, span = len(values), np.ptp(values) + 1
    packed = (span == n_rows >= 8) or (
        n_rows >= FEWEST_ROWS_TO_JUDGE and n_rows <= span <= 2 * n_rows
    )
    if fold(name).startswith("unnamed:"):  # A saved index repeats where frames were joined.
        return is_whole(values)
    suspect = packed or ROW_LABEL.fullmatch(fold(name))
    return bool(suspect and is_whole(values) and pd.Series(values).is_unique)
