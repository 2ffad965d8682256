"""New data's features, held against the values that training saw."""

import logging

import numpy as np

from stargeo.data.dataset import Dataset
from stargeo.data.layout import listed
from stargeo.data.nodata import usual_code
from stargeo.data.preprocessing import Preprocessor
from stargeo.errors import StargeoError

# In standard deviations of the training rows.
UNUSUAL, WILD, FLAT = 5, 100, 0.01
log = logging.getLogger(__name__)


def span_of(features: np.ndarray, preprocessor: Preprocessor) -> np.ndarray:
    """Return the lowest and the highest of each standardised feature, as two rows."""
    flat = features.reshape(len(features), -1)  # Long rows are quicker to reduce.
    ends = np.stack([flat.min(axis=0), flat.max(axis=0)]).astype(np.float64)
    ends = ends.reshape(2 * preprocessor.n_steps, len(preprocessor.names))
    return np.stack([ends.min(axis=0), ends.max(axis=0)])


def undeclared_code(spans: np.ndarray, preprocessor: Preprocessor, key: str) -> str | None:
    """Return what to tell the user if a feature's span ends at a usual code for no data."""
    values = spans * preprocessor.scale + preprocessor.offset
    for end, feature in np.argwhere(np.abs(spans) > UNUSUAL):
        if code := usual_code(values[end, feature]):
            return (
                f"'{preprocessor.names[feature]}' holds {code}, which is far from its training "
                f"values and looks like a code for no data: add {key}={code}"
            )
    return None


def checked_span(features: np.ndarray, preprocessor: Preprocessor) -> np.ndarray:
    """Return the span of new data's features, having refused an undeclared code."""
    span = span_of(features, preprocessor)
    if fault := undeclared_code(span, preprocessor, "nodata"):
        raise StargeoError(fault)
    return span


def note_late_code(data: Dataset, spans: list[np.ndarray], preprocessor: Preprocessor) -> None:
    """Point out a code that only pixels beyond the training rows hold. The fit is still good."""
    if "nodata" not in data.notes and (
        fault := undeclared_code(np.concatenate(spans), preprocessor, "dataset.nodata")
    ):
        data.notes["nodata"] = fault
        log.warning(f"warning: {fault}")


def warn_of_odd_features(spans: np.ndarray, n_rows: int, preprocessor: Preprocessor) -> None:
    """Warn if standardised features are empty, far wider than in training, or shrunk to 0."""
    lowest, highest = spans.min(axis=0), spans.max(axis=0)
    mean, sd = preprocessor.offset, preprocessor.scale
    low, high = lowest * sd + mean, highest * sd + mean
    if len(blank := np.flatnonzero((lowest == 0) & (highest == 0) & (sd > 0))):
        names = listed(preprocessor.names[feature] for feature in blank)
        log.warning(f"warning: no row has a known value of {names}, so the training mean stands in")
    shrunk = (high > low) & (np.maximum(-low, high) < FLAT * sd) & (n_rows >= 20)
    if len(odd := np.flatnonzero((np.maximum(-lowest, highest) > WILD) | shrunk)):
        first = odd[0]
        log.warning(
            f"warning: '{preprocessor.names[first]}' runs from {low[first]:.4g} to "
            f"{high[first]:.4g}, and in training its mean was {mean[first]:.4g} and its standard "
            f"deviation {sd[first]:.4g}: check the units and nodata of {len(odd)} such feature(s)"
        )
