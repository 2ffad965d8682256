"""Numbers that stand for no data, whether or not a file or a setting says so."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

# No measurement is this large, and the fill values of GDAL (-3.4e38) and netCDF (1e36) are.
HUGE = 1e30
# These could be measurements, so they are never dropped unasked: runs of nines, the ends of the
# integer types, and the codes of MODIS and of climate models. Some are known even when scaled.
USUAL_CODE = re.compile(
    r"-?(99+(\.9+)?|9\.99+|0\.9999+|9998|8888+|7777+)|-9|-1|-12[78]|127|25[45]|-3000|-28672|"
    r"-?(3\.?2\.?7\.?6\.?[78]|6\.?5\.?5\.?3\.?5|2147484000|4294967000|10{15}|10{20})"
)
MOST_CODES = 3  # at one end of a column, as when -9999 is "missing" and -9998 "not surveyed"
NEIGHBOURS = 10  # the distinct values that show how thinly an end of a column is spread


def blank_out(values: np.ndarray, code: float) -> None:
    """Turn a declared code into NaN, in place, as rounded to the values' own precision."""
    with np.errstate(over="ignore"):
        values[values == values.dtype.type(code)] = np.nan


def usual_code(values: np.ndarray) -> int | None:
    """Return the lowest or highest of the values, if it is a code that is seldom anything else."""
    ends = np.array([np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)])
    return next((int(end) for end in np.round(ends, 2) if _is_sure(end) and end % 1 == 0), None)


def fill_value(values: np.ndarray, genuine: Sequence[str] = ()) -> float | None:
    """Return a value that seems to mark gaps in one column or band, whose known gaps are NaN.

    That is a usual code, or a repeated extreme, which lies far apart from the other values.
    Numbers among `genuine` are passed over.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    vouched = pd.to_numeric(pd.Series(genuine), errors="coerce").to_numpy(np.float32)
    doubted = ~np.isin(distinct.astype(np.float32), vouched)
    distinct, counts = distinct[doubted], counts[doubted]
    if len(distinct) == 1 and _is_sure(distinct[0]) and distinct[0] < 0:
        return float(str(distinct[0]))
    # Codes at one end would widen the range that those at the other end are held against.
    ordinary = np.ones(len(distinct), bool)
    for index in [*range(len(distinct))[:MOST_CODES], *range(len(distinct))[-MOST_CODES:]]:
        ordinary[index] = not _is_sure(distinct[index])
    for inward in (slice(None), slice(None, None, -1)):
        ordered, repeats = distinct[inward], counts[inward]
        for n_outer in range(1, min(MOST_CODES + 1, len(ordered))):
            kept = ordinary[inward][n_outer:].copy()
            kept[: len(kept) // 2 + 1] = True
            rest = ordered[n_outer:][kept].astype(np.float64)
            gap = abs(rest[0] - float(ordered[n_outer - 1]))
            for value, count in zip(ordered[:n_outer], repeats, strict=False):
                if _stands_apart(float(value), count, gap, rest, repeats[n_outer:]):
                    return float(str(value))  # float32's -9999.9 is not -9999.900390625 to a user.
    return None


def _stands_apart(
    value: float, count: int, gap: float, rest: np.ndarray, rest_counts: np.ndarray
) -> bool:
    """Judge a value that lies `gap` or more beyond the `rest`, which start with the nearest."""
    span = abs(rest[-1] - rest[0])
    if value in (1, 100) and 0 <= rest.min() <= rest.max() < value:
        return False  # Shares pile up at the whole.
    if not _is_usual(value):
        # A site that was visited often repeats its values too, but so do the other sites.
        # Zero is often a true "none", so it must lie further out.
        far = len(rest) >= NEIGHBOURS and gap > (2 if value else 5) * span
        return bool(far and count >= 3 * np.median(rest_counts))
    if len(rest) == 1:  # With 0, 255 or -1 is a way to write "yes".
        return _is_sure(value)
    if value <= -99 and min(rest[0], rest[-1]) >= 0:
        return True
    # A long tail can reach a short code by chance, though seldom more than once.
    likely = _is_sure(value) or value == 255 or (count >= 3 and abs(value) > 9)
    if gap > (1 if likely else 4) * span:
        return value != -1 or count >= 3
    # A sensor that saturates piles up at 255 too, but other values lead up to it.
    return count >= 3 and len(rest) > NEIGHBOURS and gap > 2 * abs(rest[NEIGHBOURS] - rest[0])


def _is_usual(value: float) -> bool:
    rounded = np.format_float_positional(value, precision=7, fractional=False, trim="-")
    return any(USUAL_CODE.fullmatch(digits) for digits in (rounded, f"{value:.15g}"))


def _is_sure(value: float) -> bool:
    return (value <= -99 or value >= 999) and _is_usual(float(value))
