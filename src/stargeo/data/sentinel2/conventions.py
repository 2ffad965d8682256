"""Names that the loader and `star-fetch` share: bands, tiles, half-months and boxes."""

import calendar
import re
from collections.abc import Sequence
from datetime import date

import numpy as np
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.warp import transform_bounds

from stargeo.core.errors import StargeoError, suggest

# In the order of the metadata's `band_id`, each with its asset name at Earth Search.
BANDS = {
    "B01": "coastal",
    "B02": "blue",
    "B03": "green",
    "B04": "red",
    "B05": "rededge1",
    "B06": "rededge2",
    "B07": "rededge3",
    "B08": "nir",
    "B8A": "nir08",
    "B09": "nir09",
    "B10": "cirrus",
    "B11": "swir16",
    "B12": "swir22",
}
ASSETS = BANDS | {"SCL": "scl"}
PRODUCT_METADATA = "MTD_MSIL2A.xml"
# A file with this suffix holds the command of a download that has not finished.
UNFINISHED = ".unfinished"
DEGREES = "EPSG:4326"

Bounds = tuple[float, float, float, float]  # west, south, east, north


def band_list(bands: Sequence[str]) -> list[str]:
    """Return the bands in upper case, or refuse one that Sentinel-2 does not have."""
    names = [str(band).upper() for band in bands]
    for name in names:
        if name not in BANDS:
            raise StargeoError(f"bands: Sentinel-2 has no band '{name}': {suggest(name, BANDS)}")
    if not names or len(set(names)) < len(names):
        raise StargeoError(f"bands is {names}: list at least one band, and each one once")
    return names


def tile_in(text: str) -> str | None:
    """Return the first MGRS tile that a name mentions, written like 11SKA."""
    match = re.search(r"(?<![A-Z\d])T?(\d{1,2}[C-X][A-Z]{2})(?![A-Z\d])", text)
    return match[1].zfill(5) if match else None


def tile_name(tile: str) -> str:
    """Return an MGRS tile as 11SKA, given that or T11SKA."""
    if not (str(tile).isalnum() and (name := tile_in(str(tile).upper()))):
        raise StargeoError(f"tile '{tile}' is not a Sentinel-2 tile: write it like 11SKA")
    return name


def half_months(year: int, months: Sequence[int]) -> list[tuple[date, date]]:
    """Return the first and last day of each half of the months [first, last]."""
    whole = len(months) == 2 and all(isinstance(month, int) for month in months)
    if not whole or not 1 <= months[0] <= months[1] <= 12:
        raise StargeoError(f"months is {list(months)}: give the first and last, such as [5,10]")
    return [
        (date(year, month, first), date(year, month, last))
        for month in range(months[0], months[1] + 1)
        for first, last in ((1, 15), (16, calendar.monthrange(year, month)[1]))
    ]


def read_box(bbox: Sequence[float], crs: str | None) -> tuple[Bounds, CRS]:
    """Check a box and its CRS. Without one, the box is in longitude and latitude."""
    try:
        system = CRS.from_user_input(f"EPSG:{crs}" if str(crs).isdigit() else crs or DEGREES)
    except CRSError:
        raise StargeoError(f"crs '{crs}' is not known: write it like EPSG:32611") from None
    numbers = len(bbox) == 4 and all(isinstance(edge, int | float) for edge in bbox)
    if not (numbers and np.isfinite(bbox).all() and bbox[0] < bbox[2] and bbox[1] < bbox[3]):
        raise StargeoError(f"bbox is {list(bbox)}: give [west,south,east,north], in that order")
    west, south, east, north = map(float, bbox)
    if system.is_geographic and (max(-west, east) > 180 or max(-south, north) > 90):
        raise StargeoError(
            f"bbox {list(bbox)} is not in longitude and latitude: "
            "give [west,south,east,north] in degrees, or set crs to the box's CRS"
        )
    return (west, south, east, north), system


def project_box(bounds: Bounds, source: CRS | str, target: CRS | str) -> Bounds:
    """Return the smallest box in `target` that holds the given one."""
    return bounds if source == target else transform_bounds(source, target, *bounds)


def overlap(first: Bounds, second: Bounds) -> bool:
    """Say whether two boxes share any area."""
    return all(first[axis] < second[axis + 2] and second[axis] < first[axis + 2] for axis in (0, 1))
