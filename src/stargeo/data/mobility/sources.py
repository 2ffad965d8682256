"""The tables behind the mobility grid, as their publishers name their columns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from stargeo.core.errors import StargeoError
from stargeo.core.names import listed
from stargeo.data.layout import columns_named
from stargeo.data.table.cells import CellReader
from stargeo.data.table.files import naming, read_table

# Our name for each column, and the names that it goes by, in any letter case.
SPELLINGS = {
    "place": ["placekey", "safegraph_place_id"],
    "start": ["date_range_start"],
    "visits": ["raw_visit_counts"],
    "lon": ["longitude", "lon", "intptlon"],
    "lat": ["latitude", "lat", "intptlat"],
    "block_group": ["poi_cbg", "census_block_group", "cbg", "geoid", "geo_id"],
    "population": ["population", "B01003e1", "B01003_001E", "B01001e1"],
    "income": ["income", "median_household_income", "B19013e1", "B19013_001E"],
    "date": ["date"],
    "county": ["fips", "county_fips", "geoid"],
    "cases": ["cases"],
    "deaths": ["deaths"],
}


def read_source(path: Path, needed: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """Return the columns under our names. An optional one that the file lacks is all NaN."""
    names = [*needed, *optional]
    frame = read_table(path, [s for name in names for s in SPELLINGS[name]], skip_others=True)
    cells, columns = CellReader(frame), {}
    with naming(path):
        for name in names:
            found = [c for spelling in SPELLINGS[name] for c in columns_named(spelling, frame)]
            if not found and name in needed:
                raise StargeoError(f"it has none of the columns {listed(SPELLINGS[name])}: add one")
            columns[name] = _values(cells, name, found[0]) if found else np.nan
    return pd.DataFrame(columns, index=frame.index)


def _values(cells: CellReader, name: str, column: str) -> np.ndarray | pd.Series:
    if name == "place":
        return cells.categories(column)
    if name in ("start", "date"):
        return np.floor(cells.days(column) + (0.5 if name == "start" else 0))  # local midnight
    if name in ("block_group", "county"):  # As numbers, they match with or without leading zeros.
        digits = cells.categories(column).str.replace(r"^\d+US", "", regex=True)
        return pd.to_numeric(digits, errors="coerce").astype(float)
    values = cells.numbers(column)
    # The census marks a withheld estimate with a large negative number.
    return np.where(values < 0, np.nan, values) if name in ("population", "income") else values
