"""Values that are legal, but more likely a mistake."""

import numpy as np

from stargeo.data.dataset import Dataset, SceneData
from stargeo.data.feature_columns import MOST_ROWS_TO_JUDGE, is_copy
from stargeo.data.nodata import usual_code
from stargeo.data.preprocessing import Raw


def screened(data: Dataset, raws: list[Raw], rows: list[np.ndarray]) -> list[Raw]:
    """Check the training and the validation rows, and return their features that may be used."""
    _note_suspects(data, raws[0], data.target[rows[0]])
    return raws


def _note_suspects(data: Dataset, raw: Raw, target: np.ndarray) -> None:
    if data.simulated:
        return
    if code := usual_code(np.array(data.classes.codes) if data.classes else target):
        key = "label_nodata" if isinstance(data, SceneData) else "nodata"
        data.notes["target"] = f"{code} is read as a value; set dataset.{key}={code} if it is none"
    if not isinstance(raw, np.ndarray):  # A table's columns were judged as they were read.
        return
    if code := usual_code(raw):
        data.notes["nodata"] = f"{code} is read as a value; set dataset.nodata={code} if it is none"
    some = slice(None, None, len(raw) // MOST_ROWS_TO_JUDGE + 1)
    for step, band in np.ndindex(raw.shape[1:]):
        values = raw[some, step, band]
        known = ~np.isnan(values)
        if known.any() and is_copy(values[known], target[some][known], is_text=False):
            date = f" of date {step + 1}" if data.n_steps > 1 else ""
            data.notes[f"band '{data.bands[band]}'{date}"] = (
                "a copy of the labels, which makes the scores worthless: take it out of the imagery"
            )
