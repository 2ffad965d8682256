"""A data set with some of its labelled rows left out."""

from dataclasses import replace
from typing import Any

import numpy as np

from stargeo.data.dataset import Dataset, SceneData, TableData


def only_rows(data: Dataset, kept: np.ndarray, reason: str) -> Dataset:
    """Return the data with the `kept` rows alone. The others are counted under `reason`."""
    names = ["target", "coords", "time", "true_mean", "true_region"]
    names.append("rows" if isinstance(data, TableData) else "pixels")
    fields: dict[str, Any] = {
        name: values[kept] for name in names if (values := getattr(data, name)) is not None
    }
    if data.groups is not None:
        fields["groups"] = np.unique(data.groups[kept], return_inverse=True)[1]
    if isinstance(data, SceneData):
        fields["columns"] = {name: values[kept] for name, values in data.columns.items()}
    return replace(data, left_out=data.left_out | {reason: int((~kept).sum())}, **fields)
