"""What the cells of a column mean: numbers, dates or categories. Doubt ends in a refusal."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from stargeo.core.errors import StargeoError
from stargeo.core.names import fold
from stargeo.data.layout import TableLayout
from stargeo.data.nodata import HUGE

Kind = Literal["number", "date", "category"]

MOST_VALUES_TO_JUDGE = 10_000
# What R, databases and spreadsheets write for "no value".
NO_VALUE = r"(?i)na|n/a|[-+]?nan|null|<na>|#n/a|#(div/0|value|ref|num|null)!|#name\?"
NO_NUMBER = f"{NO_VALUE}|none|[-+]?inf(inity)?|[-.?\u2013\u2014]?"
NUMBER = {
    mark: rf"[-+]?(([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?"
    for mark, group in (".,", ",.")
}
NUMBER_WITH_UNIT = r"[-+]?[<>~($€£¥]? ?[-+]?\d[\d., ]*([^\d\s]{1,8}[23]?)?"
PADDED_CODE = r"0\d+"
YEAR_LAST = r"(\d{1,2})([-/.])(\d{1,2})[-/.](?:\d{4}|\d\d)(?:[ T].*)?"
DATE = (
    rf"\d{{4}}-(0[1-9]|1[0-2])|\d{{4}}[-/]\d\d?[-/]\d\d?([ T].*)?|{YEAR_LAST}|"
    r"\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}"
)


class CellReader:
    """Reads the columns of one frame. A new table that leaves doubt is read as the `saved` one."""

    def __init__(
        self,
        frame: pd.DataFrame,
        nodata: Sequence[str] = (),
        decimal: str | None = None,
        saved: TableLayout | None = None,
    ) -> None:
        self.frame, self.nodata, self.decimal = frame, list(nodata), decimal
        self.saved, self.trains = saved, saved is None  # Only training has `dataset` keys.
        self.day_first = dict(saved.day_first) if saved else {}
        markers = pd.to_numeric(pd.Series(self.nodata), errors="coerce").to_numpy(float)
        # A marker such as -9999.9 is another number once a file has held it as float32.
        with np.errstate(over="ignore"):
            self._nodata_numbers = np.append(markers, markers.astype(np.float32))
        self._plain: dict[str, np.ndarray | None] = {}

    def with_nodata(self, nodata: Sequence[str]) -> "CellReader":
        """Return a reader of the same frame, to which other cells are empty."""
        return CellReader(self.frame, nodata, self.decimal, self.saved)

    def kind(self, name: str) -> Kind:
        """Return what the column is meant to hold, even if some cells do not."""
        cells = self.frame[name]
        if cells.dtype.kind in "biufm":
            return "number"
        if cells.dtype.kind == "M":
            return "date"
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return "category"
        if self._plain_numbers(name) is not None:
            text = cells.astype("str")
            padded = text.dropna().str.isdigit().all() and text.str.fullmatch(PADDED_CODE).any()
            return "category" if padded else "number"
        values = self._spellings(name)[1].dropna().head(MOST_VALUES_TO_JUDGE)
        if _is_boolean(values):
            return "number"
        if values.str.fullmatch(DATE).mean() > 0.5:
            return "date"
        # Distinct values are counted, so a stray word is outvoted however often it stands there.
        is_number = values.str.fullmatch(NUMBER["."]) | values.str.fullmatch(NUMBER[","])
        has_unit = values.str.fullmatch(NUMBER_WITH_UNIT) & ~is_number
        units = values[has_unit].str.replace(r"[-+\d., ]", "", regex=True)
        meant = is_number | (has_unit & (units.nunique() == 1))
        return "number" if meant.mean() >= 0.5 else "category"

    def numbers(self, name: str, fix: str = "") -> np.ndarray:
        """Return float64 values, with NaN where empty. `fix` is one more remedy to offer."""
        values = self._plain_numbers(name)
        if values is None:
            codes, spellings = self._spellings(name)
            values = np.append(self._parse_numbers(name, codes, spellings, fix), np.nan)[codes]
        empty = (np.abs(values) >= HUGE) | np.isin(values, self._nodata_numbers)
        return np.where(empty, np.nan, values) if empty.any() else values

    def days(self, name: str) -> np.ndarray:
        """Return dates as days since 1970 in UTC, with NaN where empty."""
        codes, spellings = self._spellings(name)
        parts = spellings.str.extract(f"^{YEAR_LAST}$").dropna()
        first, second = parts[0].astype(int), parts[2].astype(int)
        shown = (first > 12).any() or (parts[1] == ".").any(), (second > 12).any()
        if any(shown):
            self.day_first[fold(name)] = bool(shown[0])
        day_first = self.day_first.get(fold(name))
        if (first != second).any() and (day_first is None or all(shown)):
            doubtful = spellings.index.isin(parts.index[first != second])
            problem = "which may have the day or the month first: write dates as 2020-03-31"
            _refuse(name, codes, spellings, doubtful, problem)
        dates = pd.to_datetime(spellings, format="ISO8601", utc=True, errors="coerce")
        if (others := dates.isna() & spellings.str.fullmatch(DATE)).any():
            dates[others] = pd.to_datetime(
                spellings[others],
                format="mixed",
                dayfirst=bool(day_first),
                utc=True,
                errors="coerce",
            )
        if (wrong := dates.isna() & spellings.notna()).any():
            _refuse(name, codes, spellings, wrong, "which is not a date: write it as 2020-03-31")
        days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        return np.append(days.to_numpy(float), np.nan)[codes]

    def categories(self, name: str, empty: str = "") -> pd.Series:
        """Return text, spelt alike from every format. Cells that match `empty` become NaN."""
        codes, values = pd.factorize(self.frame[name].astype("str"))
        text = pd.Series(values, dtype="str").str.normalize("NFC")
        text = text.str.replace("[\\s\u00a0]+", " ", regex=True).str.strip()
        text = text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        is_nodata = text.isin(self.nodata) | (text == "") | text.str.fullmatch(empty)
        return pd.Series(text.mask(is_nodata).array.take(codes, allow_fill=True), self.frame.index)

    def _plain_numbers(self, name: str) -> np.ndarray | None:
        """Return the values of a column that needs no interpreting, as most do."""
        if name not in self._plain:
            self._plain[name] = self._cast(self.frame[name])
        return self._plain[name]

    def _cast(self, cells: pd.Series) -> np.ndarray | None:
        if cells.dtype.kind in "biuf":
            return cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind == "m":
            return (cells / pd.Timedelta(days=1)).to_numpy(float)
        text = cells.astype("str")
        if not _shows(text.head(100), "."):
            if text.str.contains(".", regex=False).any():
                return None  # Its points may group thousands.
            if _shows(text.head(100), ","):
                text = text.str.replace(",", ".")
        if (is_na := text == "NA").any():  # R writes it in every gap.
            text = text.mask(is_na)
        try:
            return np.asarray(pa.array(text).cast(pa.float64()))
        except pa.ArrowInvalid:
            return None

    def _spellings(self, name: str) -> tuple[np.ndarray, pd.Series]:
        """Return each row's index into the distinct cells, and those cells, NaN if empty."""
        codes, values = pd.factorize(self.frame[name].astype("str"))
        text = pd.Series(values, dtype="str")
        if not text.str.isascii().all():
            # Normalising would turn 10² into 102.
            text = text.str.replace("(\\d)[²³¹\u2070-\u207f]", r"\1^", regex=True)
            text = text.str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
        text = text.str.strip()
        return codes, text.mask(text.isin(self.nodata) | text.str.fullmatch(NO_NUMBER))

    def _parse_numbers(self, name: str, codes: np.ndarray, text: pd.Series, fix: str) -> np.ndarray:
        if _is_boolean(text.dropna()):
            return np.where(text.isna(), np.nan, text.str.lower() == "true")
        fits = {mark: text.isna() | text.str.fullmatch(NUMBER[mark]) for mark in NUMBER}
        mark = max(fits, key=lambda each: (fits[each].sum(), each == self.table_mark))
        if not fits[mark].all():
            remedy = f"add it to dataset.nodata{fix}" if self.trains else "leave the cell empty"
            _refuse(
                name, codes, text, ~fits[mark], f"which is not a number: correct it or {remedy}"
            )
        if not self.table_mark and fits["."].all() and fits[","].all():
            # A point is taken for the usual decimal mark, unless something speaks against it.
            against = "," in self.marks_shown or (
                not self.marks_shown and text.str.fullmatch(r"\d{3}").any()
            )
            if (doubtful := text.str.contains("[.,]" if against else ",")).any():
                fix = "set dataset.decimal=comma or point" if self.trains else "write it as 1234.5"
                problem = f"whose mark may set off decimals or thousands: {fix}"
                _refuse(name, codes, text, doubtful, problem)
        digits = text.str.replace(rf"[^-+\deE{mark}]", "", regex=True).str.replace(",", ".")
        return np.asarray(pa.array(digits).cast(pa.float64()))

    @cached_property
    def table_mark(self) -> str | None:
        """The decimal mark of a column such as 1,234 or 1.234, which could have either."""
        if self.decimal:
            return self.decimal
        saved, shown = self.saved, self.marks_shown
        if saved and saved.decimal and set(shown) <= set(saved.marks_shown):
            return saved.decimal
        return shown if len(shown) == 1 else None

    @cached_property
    def marks_shown(self) -> str:
        """The decimal marks that the table's text shows beyond doubt."""
        return "".join(
            mark
            for mark in NUMBER
            if any(_shows(_typed(cells), mark) for _, cells in self.frame.items())
        )


def _typed(cells: pd.Series) -> pd.Series:
    """Return the cells that are text. Only they have a decimal mark of the user's choosing."""
    if cells.dtype == object:
        return cells[[isinstance(cell, str) for cell in cells]].astype("str")
    return cells if isinstance(cells.dtype, pd.StringDtype) else pd.Series([], dtype="str")


def _shows(text: pd.Series, mark: str) -> bool:
    """Return whether cells with the mark are mostly numbers, and some can have no other."""
    marked = text[text.str.contains(mark, regex=False, na=False)].head(MOST_VALUES_TO_JUDGE)
    if not len(marked):
        return False
    own, other = (
        marked.str.strip().str.fullmatch(NUMBER[each]) for each in (mark, ".,".strip(mark))
    )
    return bool(own.mean() > 0.9 and (own & ~other).any())


def is_whole(values: np.ndarray) -> bool:
    """Return whether every value that is present is a whole number."""
    return not (np.abs(values - np.round(values)) > 0).any()


def plain_spelling(names: pd.Series) -> pd.Series:
    """Return categories without what typing and exports change: case, a last dot, leading zeros."""
    plain = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    return plain.str.replace(r"^0+(\d+)$", r"\1", regex=True)


def _is_boolean(values: pd.Series) -> bool:
    return bool(values.str.fullmatch("(?i)true|false").all())


def _refuse(name: str, codes: np.ndarray, text: pd.Series, wrong: pd.Series, why: str) -> NoReturn:
    first = np.flatnonzero(wrong)[0]
    row = np.argmax(codes == first) + 1
    raise StargeoError(f"column '{name}' has {text[first][:40]!r} in data row {row}, {why}")
