"""Coordinate reference systems. pyproj is imported only when there is one."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.space import Space

if TYPE_CHECKING:
    from pyproj import CRS


def space_of(crs: Any) -> Space:
    """Return the space of an EPSG code, WKT, or a pyproj or rasterio CRS. None is a plane."""
    if not crs or crs == "planar":
        return Space()
    system = _parse(crs)
    axis = system.axis_info[0]
    in_degrees = math.isclose(axis.unit_conversion_factor, math.radians(1))
    if system.is_geocentric or len(system.axis_info) < 2 or system.is_geographic != in_degrees:
        raise StargeoError(
            f"the CRS '{system.name}' is neither a map projection nor longitude and latitude in "
            "degrees: reproject the data, for instance to EPSG:4326"
        )
    in_metres = system.is_geographic or axis.unit_conversion_factor == 1
    return Space(system.to_wkt(), system.is_geographic, "m" if in_metres else axis.unit_name)


def same_crs(first: Any, second: Any) -> bool:
    """Return whether the two give the same meaning to (x, y)."""
    if not first or not second:
        return not first and not second
    return _parse(first).equals(_parse(second), ignore_axis_order=True)


def reproject(coords: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """Return (x, y) rows in the target CRS, with NaN for those that it cannot hold."""
    if same_crs(source, target):
        return coords
    if not source or not target:
        raise StargeoError(
            f"coordinates in '{_parse(source or target).name}' cannot be matched with coordinates "
            "that have no CRS: give a CRS to both or to neither"
        )
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    source, target = _parse(source), _parse(target)
    try:
        transformer = Transformer.from_crs(source, target, always_xy=True)
    except ProjError as error:
        raise StargeoError(
            f"there is no way from the CRS '{source.name}' to '{target.name}': check both"
        ) from error
    moved = np.column_stack(transformer.transform(coords[:, 0], coords[:, 1]))
    moved[~np.isfinite(moved).all(axis=1)] = np.nan
    return moved


def _parse(crs: Any) -> "CRS":
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS.from_user_input(crs)
    except CRSError as error:
        raise StargeoError(
            f"crs {str(crs)[:60]!r} is not a known CRS: give a code such as EPSG:4326, or WKT"
        ) from error
