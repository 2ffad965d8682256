"""Where a table's rows lie: from two columns or a geometry, checked against the CRS."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stargeo.core.errors import StargeoError
from stargeo.core.names import words
from stargeo.core.space import Space
from stargeo.data.crs import same_crs, space_of
from stargeo.data.layout import columns_named, find_column
from stargeo.data.table.cells import CellReader

LONGITUDE = re.compile(r"lon|long|lng|longitud[eo]?|longitudine|.*longitude|intptlon")
LATITUDE = re.compile(r"lat|latitud[eo]?|latitudine|.*latitude|intptlat")
EAST = re.compile(rf"{LONGITUDE.pattern}|x|xcoord|east|easting")
NORTH = re.compile(rf"{LATITUDE.pattern}|y|ycoord|north|northing")
USUAL_PAIRS = [
    ("x", "y"),
    ("easting", "northing"),
    ("longitude", "latitude"),
    *((lon, "lat") for lon in ("lon", "long", "lng")),
]
USUAL_NAMES = [name for pair in USUAL_PAIRS for name in pair]


@dataclass(frozen=True)
class Locations:
    """Each row's (x, y), with NaN where either is empty."""

    coords: np.ndarray
    space: Space
    columns: list[str] | None  # None: they come from the geometry


def locate(
    cells: CellReader,
    coords: Sequence[str] | None,
    crs: Any,
    assumed: Space | None = None,
) -> Locations:
    """Find the rows. `assumed` holds where nothing gives a CRS."""
    prefix = "dataset." if cells.trains else ""  # of the keys that refusals name
    frame, geometry = cells.frame, geometry_column(cells.frame)
    own_crs = getattr(frame[geometry].array, "crs", None) if geometry else None
    if geometry and not coords:
        columns, points = None, _centres(frame[geometry])
        # GeoJSON claims to be in degrees whatever it holds.
        mislabelled = space_of(own_crs).geographic and not _could_be_degrees(points)
        if crs and own_crs and not mislabelled and not same_crs(space_of(crs).crs, own_crs):
            raise StargeoError(
                f"{prefix}crs differs from the geometry's own CRS, '{own_crs.name}': leave it out"
            )
    else:
        columns = _coordinate_columns(frame, coords, prefix)
        # Zero often marks a missing feature, but it is a fine place to be.
        reader = cells.with_nodata([value for value in cells.nodata if value != "0"])
        points = np.column_stack([reader.numbers(name) for name in columns])
        if own_crs and not _in_same_area(points, _centres(frame[geometry])):
            own_crs = None
    points[~np.isfinite(points).all(axis=1)] = np.nan
    space = space_of(crs or own_crs) if crs or own_crs else assumed or Space()
    if columns and crs != "planar":
        _check_names(columns, points, space, prefix)
    if space.geographic and not _could_be_degrees(points):
        x, y = np.nanmax(np.abs(points), axis=0)
        found = f"latitudes reach {y:g}, beyond 90" if y > 90 else f"longitudes reach {x:g}"
        raise StargeoError(
            f"{found}: check that {prefix}coords is [longitude,latitude], in that order, or set "
            f"{prefix}crs to the projection that the coordinates are in"
        )
    return Locations(points, space, columns)


def geometry_column(frame: pd.DataFrame) -> str | None:
    """Return the column of shapes: a GeoDataFrame's own, or one of WKT."""
    active = getattr(frame, "active_geometry_name", None)
    named = [name for name in frame.columns if name.lower() in ("geometry", "geom", "wkt")]
    for name in [active] if active in frame.columns else named:
        if frame[name].dtype.name == "geometry":
            return name
        if frame[name].head(100).astype("str").str.match("(?i)(multi)?(point|line|polygon)").any():
            return name
    return None


def _centres(shapes: pd.Series) -> np.ndarray:
    import shapely

    if shapes.dtype.name != "geometry":
        try:
            shapes = shapely.from_wkt(shapes.astype("str").to_numpy(object, na_value=None))
        except shapely.errors.GEOSException as error:
            raise StargeoError(f"column '{shapes.name}' has bad WKT ({error}): mend it") from error
    return shapely.bounds(shapely.centroid(np.asarray(shapes)))[:, :2].copy()


def _coordinate_columns(
    frame: pd.DataFrame, coords: Sequence[str] | None, prefix: str
) -> list[str]:
    if not coords:
        pairs = [pair for pair in USUAL_PAIRS if all(columns_named(name, frame) for name in pair)]
        if len(pairs) != 1:
            raise StargeoError(
                f"it is not clear which columns hold the location: set {prefix}coords=[x,y]"
            )
        coords = pairs[0]
    columns = [find_column(name, frame, f"{prefix}coords") for name in coords]
    if len(columns) != 2 or columns[0] == columns[1]:
        raise StargeoError(f"{prefix}coords needs two different columns, as in [x,y]")
    return columns


def _check_names(columns: list[str], points: np.ndarray, space: Space, prefix: str) -> None:
    x, y = columns

    def named(column: str, right: re.Pattern[str], wrong: re.Pattern[str] | None = None) -> bool:
        found = any(map(right.fullmatch, words(column)))
        return found and not (wrong and named(column, wrong))

    if named(x, NORTH, EAST) and named(y, EAST, NORTH):
        raise StargeoError(
            f"{prefix}coords=[{x},{y}] has north before east: the order is [x,y], so use [{y},{x}]"
        )
    if not (named(x, LONGITUDE) and named(y, LATITUDE)) or space.geographic:
        return
    if not space.crs:
        raise StargeoError(
            f"'{x}' and '{y}' are named like longitude and latitude, but there is no CRS: set "
            f"{prefix}crs=EPSG:4326, or {prefix}crs=planar if they are not degrees"
        )
    if _could_be_degrees(points):
        raise StargeoError(
            f"'{x}' and '{y}' look like degrees, but the CRS is a projection in {space.unit}: "
            f"set {prefix}crs=EPSG:4326"
        )


def _could_be_degrees(points: np.ndarray) -> bool:
    return not (np.abs(points) > (360, 90)).any()


def _in_same_area(points: np.ndarray, centres: np.ndarray) -> bool:
    """Return whether coordinate columns agree with the geometry, and so share its CRS."""
    both = np.isfinite(points + centres).all(axis=1)
    if not both.any():
        return False
    gaps = np.abs(points - centres)[both]
    return bool(np.median(gaps.max(axis=1)) <= 0.1 * np.ptp(centres[both], axis=0).max() + 1e-6)
