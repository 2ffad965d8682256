"""`dataset=boston_mobility`: weekly visits on a grid, ready-made or built from its sources."""

from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import Any

from stargeo.core.errors import StargeoError
from stargeo.data.dataset import TableData
from stargeo.data.layout import columns_named, find_column
from stargeo.data.mobility.grid import CityGrid, build_grid
from stargeo.data.table import from_frame
from stargeo.data.table.files import naming, read_table
from stargeo.data.table.locations import USUAL_NAMES

FEATURES = ["population", "cases", "deaths", "poi_count", "week", "income"]


def load(
    root: str,
    path: str | None,
    columns: dict[str, str] | None,
    coords: list[str] | None,
    crs: str | None,
    patterns: str,
    places: str,
    census: str,
    covid: str,
    covid_counts: str,
    centre: list[float],
    shape: list[int],
    cell_size: float,
    first_week: str | None,
    weeks: int,
    nodata: Any = None,
    genuine: Any = None,
) -> TableData:
    """Load the grid. configs/dataset/boston_mobility.yaml explains the arguments."""
    folder = Path(root).expanduser()
    ready = [Path(path).expanduser()] if path else _files(folder, "grid.*")[:1]
    notes: dict[str, str] = {}
    if ready:
        files, names, columns = ready, [*FEATURES, "visits"], columns or {}
        frame = read_table(ready[0], [*names, *columns.values(), *USUAL_NAMES])
        with naming(ready[0]):
            own = {find_column(v, frame, "dataset.columns"): k for k, v in columns.items()}
            frame = frame.rename(columns=own)
            for name in names:
                find_column(name, frame, f"dataset.columns={{{name}:NAME}} gives its name")
        if not coords and not any(columns_named(name, frame) for name in USUAL_NAMES):
            coords = ["col", "row"] if columns_named("row", frame) else None
        in_degrees = any(columns_named(name, frame) for name in ("lat", "latitude"))
        crs = crs or ("EPSG:4326" if in_degrees and not coords else None)
    else:
        sought = {"patterns": patterns, "places": places, "census": census, "covid": covid}
        sources = {kind: _files(folder, pattern) for kind, pattern in sought.items()}
        if missing := [sought[k] for k in ("patterns", "census", "covid") if not sources[k]]:
            raise StargeoError(
                f"{folder.resolve()} has neither grid.csv nor {', '.join(missing)}: the data is "
                "licensed, so put your copy there (see docs/mobility.md), set dataset.root or "
                "dataset.path, or rehearse with dataset=sim_mobility"
            )
        grid = CityGrid.around(centre, shape, cell_size)
        frame = build_grid(grid, sources, first_week, weeks, covid_counts == "cumulative", notes)
        files, coords, crs = [f for found in sources.values() for f in found], ["x", "y"], grid.crs
    with naming(ready[0] if ready else folder):
        data = from_frame(
            frame,
            name="boston_mobility",
            target="visits",
            task="regression",
            coords=coords,
            crs=crs,
            features=FEATURES,
            time="week",
            nodata=nodata,
            genuine=genuine,
        )
    return replace(data, files=files, notes=notes | data.notes)


def _files(folder: Path, pattern: str) -> list[Path]:
    """Return the files that match, and those within folders that match."""
    matches = [folder / name for name in glob(pattern, root_dir=folder)]  # noqa: PTH207
    found = (file for m in matches for file in (m.rglob("*") if m.is_dir() else [m]))
    return sorted(f for f in found if f.is_file() and not f.name.startswith((".", "_")))
