"""Builds the weekly grid from SafeGraph or Advan patterns, census tables and COVID-19 counts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from stargeo.core.errors import Fact, StargeoError
from stargeo.data.crs import reproject
from stargeo.data.mobility.sources import read_source

FIRST_MONDAY = 4  # in days since 1970
BLOCK_GROUPS_PER_COUNTY = 10**7  # A block group's ID is its county's, then seven digits.
MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class CityGrid:
    """Square cells in the city's UTM zone, numbered row by row from the south-west."""

    crs: str
    corner: np.ndarray
    rows: int
    columns: int
    cell_size: float

    @classmethod
    def around(cls, centre: list[float], shape: list[int], cell_size: float) -> Self:
        match centre, shape:
            case [int() | float() as lon, int() | float() as lat], [int(rows), int(columns)] if (
                abs(lon) < 180 and abs(lat) < 84 and rows > 0 and 0 < rows * columns <= MOST_CELLS
            ):
                crs = f"EPSG:{(32601 if lat >= 0 else 32701) + int(lon + 180) // 6}"
                [middle] = reproject(np.array([centre], float), "EPSG:4326", crs)
                corner = np.round(middle - cell_size / 2 * np.array([columns, rows]))
                return cls(crs, corner, rows, columns, cell_size)
        raise StargeoError(
            "dataset.centre must be [longitude,latitude], and dataset.shape [rows,columns] "
            f"with at most {MOST_CELLS:,} cells"
        )

    @property
    def n_cells(self) -> int:
        return self.rows * self.columns

    def centres(self) -> np.ndarray:
        row, column = np.divmod(np.arange(self.n_cells), self.columns)
        return self.corner + self.cell_size * (np.column_stack([column, row]) + 0.5)

    def project(self, table: pd.DataFrame) -> np.ndarray:
        return reproject(table[["lon", "lat"]].to_numpy(float), "EPSG:4326", self.crs)

    def cells(self, table: pd.DataFrame) -> np.ndarray:
        """Return each row's cell, or -1 outside the grid."""
        column, row = np.floor((self.project(table) - self.corner) / self.cell_size).T
        inside = (column >= 0) & (column < self.columns) & (row >= 0) & (row < self.rows)
        return np.where(inside, row * self.columns + column, -1).astype(np.int64)


def build_grid(
    grid: CityGrid,
    sources: dict[str, list[Path]],
    first_week: str | None,
    n_weeks: int,
    cumulative: bool,
    notes: dict[str, str],
) -> pd.DataFrame:
    """Return a row for every week and cell."""
    records = _visit_records(grid, sources["patterns"], sources["places"], notes)
    mondays = _mondays(records["start"], first_week, n_weeks)
    records = records[records["start"].isin(mondays)]
    notes["weeks"] = Fact(f"{n_weeks}, starting on {_date(mondays[0])} to {_date(mondays[-1])}")
    slot = np.searchsorted(mondays, records["start"]) * grid.n_cells + records["cell"]
    visits = np.bincount(slot, records["visits"].fillna(0), n_weeks * grid.n_cells)
    pois = np.bincount(records.drop_duplicates(["place", "cell"])["cell"], minlength=grid.n_cells)
    population, income, county = _census(grid, sources["census"], records)
    cases, deaths = _covid(sources["covid"], county, mondays, cumulative)
    x, y = grid.centres().T
    by_cell = {"x": x, "y": y, "population": population, "income": income, "poi_count": pois}
    return pd.DataFrame(
        {name: np.tile(values, n_weeks) for name, values in by_cell.items()}
        | {"week": np.repeat(np.arange(1, n_weeks + 1), grid.n_cells)}
        | {"cases": cases.ravel(), "deaths": deaths.ravel(), "visits": visits}
    )


def _visit_records(
    grid: CityGrid, patterns: list[Path], places: list[Path], notes: dict[str, str]
) -> pd.DataFrame:
    """Return one record per place and week within the grid. National files pass one at a time."""
    known = [read_source(path, ["place", "lon", "lat"], []) for path in places]
    sites = pd.concat(known).dropna().groupby("place").last() if known else None
    parts, n_read, n_unplaced = [], 0, 0
    for path in patterns:
        part = read_source(path, ["place", "start", "visits"], ["lon", "lat", "block_group"])
        if sites is not None:
            part = part.fillna(sites.reindex(part["place"]).set_axis(part.index))
        if len(part) and part["lat"].isna().all():
            raise StargeoError(
                f"no place in {path} has a location: set dataset.places to a table with their "
                "placekey, latitude and longitude"
            )
        n_read, n_unplaced = n_read + len(part), n_unplaced + int(part["lat"].isna().sum())
        parts.append(part.assign(cell=grid.cells(part)).query("cell >= 0"))
    inside = pd.concat(parts, ignore_index=True)
    records = inside.dropna(subset=["place", "start"]).drop_duplicates(
        ["place", "start"], keep="last"
    )
    if records.empty:
        raise StargeoError("no place of the patterns lies within the grid: check dataset.centre")
    notes["patterns"] = (
        f"{n_read:,} records: {n_unplaced:,} have no location, "
        f"{n_read - n_unplaced - len(inside):,} lie outside the grid, "
        f"{len(inside) - len(records):,} are repeats or lack a place or date, "
        f"{records['visits'].isna().sum():,} have no count and add no visits"
    )
    return records


def _mondays(starts: pd.Series, first_week: str | None, n_weeks: int) -> np.ndarray:
    if len(odd := starts[starts % 7 != FIRST_MONDAY]):
        raise StargeoError(
            f"date_range_start {_date(odd.iloc[0])} is not a Monday: use the weekly patterns"
        )
    try:
        first = np.datetime64(first_week, "D").astype(int) if first_week else starts.min()
    except ValueError:
        raise StargeoError("dataset.first_week must be a Monday, such as 2020-03-02") from None
    mondays = first + 7 * np.arange(n_weeks)
    if len(absent := np.setdiff1d(mondays, starts)):
        raise StargeoError(
            f"the patterns have no week that starts on {_date(absent[0])} (they run from "
            f"{_date(starts.min())} to {_date(starts.max())}): add its file, or set "
            "dataset.first_week and dataset.weeks"
        )
    return mondays


def _census(grid: CityGrid, paths: list[Path], records: pd.DataFrame) -> tuple[np.ndarray, ...]:
    """Return each cell's population, income and county."""
    optional = ["population", "income", "lon", "lat"]
    tables = [read_source(path, ["block_group"], optional) for path in paths]
    groups = pd.concat(tables).groupby("block_group").first()
    # A block group without a centre of its own lies amid its POIs.
    groups = groups.fillna(records.groupby("block_group")[["lon", "lat"]].mean())
    groups = groups[np.isfinite(grid.project(groups)).all(axis=1)]
    groups = groups.assign(cell=grid.cells(groups))
    inside = groups.query("cell >= 0")
    for name in ("population", "income"):
        if inside[name].isna().all():
            raise StargeoError(
                f"{paths[0]} gives no {name} for a block group within the grid: add that column, "
                "and latitude and longitude or IDs that match poi_cbg"
            )

    def nearest(table: pd.DataFrame) -> pd.DataFrame:
        return table.iloc[KDTree(grid.project(table)).query(grid.centres())[1]]

    def total(values: pd.Series) -> np.ndarray:
        return np.bincount(inside["cell"], values.fillna(0), grid.n_cells)

    earners = total(inside["population"].where(inside["income"].notna()))
    income = np.array(nearest(groups.dropna(subset="income"))["income"])
    np.divide(total(inside["population"] * inside["income"]), earners, income, where=earners > 0)
    county = nearest(groups).index.to_numpy() // BLOCK_GROUPS_PER_COUNTY
    return total(inside["population"]), income, county


def _covid(
    paths: list[Path], county: np.ndarray, mondays: np.ndarray, cumulative: bool
) -> list[np.ndarray]:
    """Return (weeks, cells) new cases and deaths in each cell's county, or in the whole area."""
    tables = [read_source(path, ["date", "cases", "deaths"], ["county"]) for path in paths]
    table, source = pd.concat(tables).dropna(subset="date"), paths[0]
    if table["county"].isna().all():
        table["county"], county = 0, np.zeros_like(county)
    table = table[table["county"].isin(county)].drop_duplicates()
    if len(absent := np.setdiff1d(county, table["county"])):
        raise StargeoError(f"{source} has no rows for county {absent[0]:05.0f}: add them")
    if table.duplicated(["county", "date"]).any():
        raise StargeoError(f"{source} has several rows for one date and county: keep one of each")
    is_weekly = (table["date"] % 7).nunique() == 1
    if table["date"].max() < mondays[-1] + (0 if is_weekly else 6):
        raise StargeoError(
            f"{source} ends before {_date(mondays[-1] + 6)}: extend it, or lower dataset.weeks"
        )
    weekly = []
    for name in ("cases", "deaths"):
        counts = table.pivot(index="date", columns="county", values=name)
        totals = counts.ffill().fillna(0) if cumulative else counts.fillna(0).cumsum()
        changes = totals.diff().iloc[1:].to_numpy()
        if cumulative and -changes[changes < 0].sum() > changes[changes > 0].sum() / 4:
            raise StargeoError(
                f"the {name} in {source} often fall, so they are not running totals: "
                "set dataset.covid_counts=new"
            )
        sundays = np.append(mondays - 1, mondays[-1] + 6).astype(float)
        by_sunday = totals.reindex(sundays, method="ffill").fillna(0)
        weekly.append(np.diff(by_sunday[county].to_numpy(), axis=0).clip(min=0))
    return weekly


def _date(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
