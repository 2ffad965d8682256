"""Numbers that stand for no data, whether or not a file or a setting says so."""

import numpy as np

# No measurement is this large, and the fill values of GDAL (-3.4e38) and netCDF (1e36) are.
HUGE = 1e30
# These could be measurements, so they are pointed out and never dropped unasked.
USUAL_CODES = np.array([-999, -9999, -99999, -32767, -32768, 32767, 65535])


def blank_out(values: np.ndarray, code: float) -> None:
    """Turn a declared code into NaN, in place, as rounded to the values' own precision."""
    with np.errstate(over="ignore"):
        values[values == values.dtype.type(code)] = np.nan


def usual_code(values: np.ndarray) -> int | None:
    """Return the lowest or highest of the values, if it is a usual code for no data."""
    ends = np.array([np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)])
    found = USUAL_CODES[np.isclose(ends[:, None], USUAL_CODES, rtol=1e-6).any(axis=0)]
    return int(found[0]) if len(found) else None
