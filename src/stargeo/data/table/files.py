"""Table files into data frames. The cells of a text file stay text, exactly as they were typed."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from stargeo.core.errors import StargeoError, suggest
from stargeo.core.names import fold, listed

MOST_CELLS = 500_000_000
MOST_COLUMNS = 20_000
HEADER_WITHIN = 100  # lines from the top
SEPARATORS = ",;\t|"
TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".gz", ".bz2", "")
PARQUET = (".parquet", ".pq", ".geoparquet")
EXCEL = (".xlsx", ".xlsm")
VECTOR = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".kml", ".zip")
TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum)\s*:?\s*", re.IGNORECASE)


def read_table(
    path: Path,
    wanted: Sequence[str],
    layer: str | None = None,
    encoding: str = "utf-8",
    skip_others: bool = False,
    prefix: str = "dataset.",
) -> pd.DataFrame:
    """Read a file. Its header is the row, on any sheet, that has most of the `wanted` names.

    `skip_others` saves the memory of the other columns of a CSV or Parquet file. `prefix` leads
    the keys that refusals name.
    """
    if not path.is_file():
        raise StargeoError(f"{path} is not a file: check the path")
    if not path.stat().st_size:
        raise StargeoError(f"{path} is empty: export or download it again")
    suffix, names = path.suffix.lower(), {fold(name) for name in wanted}
    try:
        if suffix in TEXT:
            return _tidy(_read_text(path, names, encoding, skip_others))
        if suffix in EXCEL:
            return _tidy(_read_workbook(path, names, layer, prefix))
        if suffix in PARQUET:
            return _read_parquet(path, names if skip_others else None)
        if suffix in VECTOR:
            return _read_vector(path, layer, prefix)
    except (OSError, ValueError, LookupError, RuntimeError, SyntaxError, BadZipFile) as error:
        cause = " ".join(str(error).split())[:160]
        if isinstance(error, UnicodeError) or "UTF8" in cause or "unknown encoding" in cause:
            raise StargeoError(
                f"{path} is not {encoding} text: save it as CSV UTF-8, or name its encoding, "
                f"as in {prefix}encoding=cp1252 or utf-16"
            ) from error
        raise StargeoError(
            f"{path} is damaged or not a {suffix} file ({cause}): export or download it again"
        ) from error
    raise StargeoError(
        f"{path} is not a known kind of table: save it as CSV, Parquet, xlsx, GeoPackage, "
        "Shapefile or GeoJSON"
    )


def companions(path: Path) -> list[Path]:
    """Return every file that reading `path` depends on."""
    parts = (".dbf", ".shx", ".prj", ".cpg") if path.suffix.lower() == ".shp" else ()
    return [path, *filter(Path.exists, map(path.with_suffix, parts))]


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except StargeoError as error:
        raise StargeoError(f"{path}: {error}") from error


def check_size(n_rows: int, n_columns: int, source: object) -> None:
    """Refuse a table beyond the limits."""
    if n_columns > MOST_COLUMNS or n_rows * n_columns > MOST_CELLS:
        raise StargeoError(
            f"{source} has more than {MOST_CELLS:,} cells or {MOST_COLUMNS:,} columns: "
            "keep fewer rows or columns"
        )


def column_names(header: Iterable[object], source: object) -> list[str]:
    """Return the header as distinct, non-empty names."""
    cells = ("" if pd.isna(cell) else str(cell).strip() for cell in header)
    names = [cell or f"Unnamed: {i}" for i, cell in enumerate(cells)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise StargeoError(f"{source} has several columns named {listed(repeated)}: rename them")
    return names


def _header_score(row: Iterable[object], wanted: set[str]) -> tuple[int, int]:
    """Rank a row by the wanted names in it, then, for when all are misspelt, by its words."""
    cells = {fold(cell) for cell in row if isinstance(cell, str)}
    return len(cells & wanted), sum(cell[:1].isalpha() for cell in cells)


def _read_text(path: Path, wanted: set[str], encoding: str, skip_others: bool) -> pd.DataFrame:
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
        top = [line.removeprefix("\ufeff") for line in islice(file, HEADER_WITHIN)]
    try:
        readers = [csv.reader(top, delimiter=mark, skipinitialspace=True) for mark in SEPARATORS]
        rows = [(row, each.line_num, each.dialect.delimiter) for each in readers for row in each]
        header, line, separator = max(rows, key=lambda found: _header_score(found[0], wanted))
    except csv.Error as error:
        raise ValueError(error) from error
    names = column_names(header, path)
    if line == len(top) < HEADER_WITHIN:
        return pd.DataFrame(columns=names)
    kept = [name for name in names if not skip_others or fold(name) in wanted]
    uneven = []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(f"{separator} \t\x1a"):
            uneven.append(row)
        return "error" if uneven else "skip"

    batches, n_rows = [], 0
    try:
        reader = pyarrow.csv.open_csv(
            pa.input_stream(path),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=1 << 24,
                skip_rows=line,
                column_names=names,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=kept,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        for batch in reader:
            n_rows += len(batch)
            check_size(n_rows, batch.num_columns, path)
            batches.append(batch)
    except pa.ArrowInvalid as error:
        if not uneven:
            raise
        raise StargeoError(
            f"{path} has a row of {uneven[0].actual_columns} cells under a header of {len(names)} "
            f"({uneven[0].text[:50]!r}): mend or delete it; the file may be cut short, or a cell "
            f"may hold an unquoted {separator!r}"
        ) from error
    frame = pa.Table.from_batches(batches, reader.schema).to_pandas()
    # A quote that is never closed makes one last cell of all the rows after it.
    if frame.size and (last := str(frame.iloc[-1, -1])).endswith("\n") and separator in last:
        raise StargeoError(f"{path} has a quote that is never closed, at {last[:40]!r}: close it")
    return frame


def _read_workbook(path: Path, wanted: set[str], layer: str | None, prefix: str) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="openpyxl") as book:
        options = {"header": None, "dtype": object, "keep_default_na": False, "na_values": [""]}
        sheets = [_choose(layer, book.sheet_names, path, prefix)] if layer else book.sheet_names
        tops = pd.read_excel(book, sheets, nrows=HEADER_WITHIN, **options)
        scores = {
            (sheet, line): _header_score(row, wanted)
            for sheet in sheets
            for line, row in enumerate(tops[sheet].to_numpy())
        }
        if not scores:
            return pd.DataFrame()
        sheet, line = max(scores, key=scores.__getitem__)
        if n_found := scores[sheet, line][0]:
            rivals = {name: None for (name, _), score in scores.items() if score[0] == n_found}
            _choose(None, list(rivals), path, prefix)
        cells = pd.read_excel(book, sheet, **options)
    names = column_names(cells.iloc[line], path)
    return cells.iloc[line + 1 :].set_axis(names, axis=1).infer_objects()


def _read_parquet(path: Path, only: set[str] | None) -> pd.DataFrame:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    kept = [name for name in about.schema.names if fold(name) in only] if only else None
    check_size(about.num_rows, len(kept) if kept else about.num_columns, path)
    if b"geo" in (about.metadata or {}):
        import geopandas

        return geopandas.read_parquet(path)
    # Whole numbers with gaps would turn into floats, which spoils long IDs.
    return parquet.read_table(path, columns=kept).to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype()}.get
    )


def _read_vector(path: Path, layer: str | None, prefix: str) -> pd.DataFrame:
    import pyogrio

    layers = pyogrio.list_layers(path)
    spatial = [name for name, geometry in layers if geometry]
    layer = _choose(layer, spatial if spatial and not layer else list(layers[:, 0]), path, prefix)
    about = pyogrio.read_info(path, layer=layer)
    check_size(about["features"], len(about["fields"]) + 1, path)
    if about["driver"] == "GeoJSON" and "geometry" not in about["fields"]:
        # GDAL skips a malformed feature without a word.
        n_lost = len(re.findall(rb'"geometry"\s*:\s*{', path.read_bytes())) - about["features"]
        if n_lost > 0:
            raise StargeoError(f'{path} has {n_lost} feature(s) without "type": "Feature": add it')
    if path.suffix.lower() == ".shp":  # GDAL reads the shapes that were cut off as empty.
        with path.open("rb") as file:
            if 2 * int.from_bytes(file.read(28)[24:]) > path.stat().st_size:
                raise ValueError("it is shorter than its header says")
    with warnings.catch_warnings():  # Numbers among words are read as text, like a CSV's.
        warnings.filterwarnings("ignore", "Could not parse column")
        return pyogrio.read_dataframe(path, layer=layer)


def _choose(layer: str | None, layers: list[str], path: Path, prefix: str) -> str:
    if layer is None and len(layers) > 1:
        raise StargeoError(
            f"{path} holds {listed(layers)}: choose one with {prefix}layer, or save it by itself"
        )
    if layer is not None and layer not in layers:
        raise StargeoError(f"{path} has no sheet or layer '{layer}': {suggest(layer, layers)}")
    return layer or layers[0]


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop what spreadsheets leave around a table: blank rows and margins, and a row of totals."""
    filled = frame.notna()
    margins = [name for name in frame if name.startswith("Unnamed: ") and not filled[name].any()]
    frame, has_cells = frame.drop(columns=margins), filled.any(axis=1)
    if not has_cells.all():
        frame = frame[has_cells]
    last = frame.iloc[-1].items() if len(frame) else ()
    for name, cell in last:
        if isinstance(cell, str) and TOTAL.fullmatch(cell) and (frame[name] == cell).sum() == 1:
            frame = frame.iloc[:-1].infer_objects()
            frame.attrs["notes"] = {"last row": f"left out: {cell!r} marks it as a row of totals"}
            break
    return frame.reset_index(drop=True)
