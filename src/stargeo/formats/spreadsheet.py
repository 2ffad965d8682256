"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

CELLS_AT_ONCE = 1_000_000
FORMULA = r"^\s*[-+=@]"
SIGNED_NUMBER = r"^\s*[-+](\d[\d., ]*|[.,]\d+)?([eE][-+]?\d+)?\s*$"


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the columns as UTF-8. Text that would run as a formula gets a leading apostrophe."""
    header = _fields(pd.Series([str(name) for name in frame.columns])).to_pylist()
    rows_at_once = max(1, CELLS_AT_ONCE // max(1, len(header)))
    with Path(path).open("wb") as file:
        file.write(",".join(header).encode() + b"\n")
        for start in range(0, len(frame), rows_at_once):
            part = frame.iloc[start : start + rows_at_once]
            lines = pc.binary_join_element_wise(*(_fields(cells) for _, cells in part.items()), ",")
            if len(header) == 1:  # Readers skip an empty line, which would lose the row.
                lines = pc.if_else(pc.equal(lines, ""), '""', lines)
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.writelines([text[0].as_buffer(), b"\n"])


def _fields(cells: pd.Series) -> pa.Array:
    """Return each cell as it stands between the commas."""
    is_number = cells.dtype.kind in "iuf"
    if cells.dtype.name == "geometry":
        import shapely

        cells = pd.Series(shapely.to_wkt(cells.to_numpy(), rounding_precision=-1))
    array = pa.array(cells if is_number else cells.astype("str"), from_pandas=True)
    text = pa.table({"cells": array})[0].cast(pa.string()).combine_chunks().fill_null("")
    if is_number:
        return text
    runs = pc.match_substring_regex(text, FORMULA)
    if runs.true_count:
        runs = pc.and_not(runs, pc.match_substring_regex(text, SIGNED_NUMBER))
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    # Semicolons and tabs too: where they are the separator, "a;=1+1" must stay one cell.
    splits = pc.match_substring_regex(text, r'[",;\t\r\n]')
    if splits.true_count:
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(splits, quoted, text)
    return text
