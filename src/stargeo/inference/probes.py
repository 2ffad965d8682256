"""A few made-up rows and their predictions, which show if a user's saved model has changed."""

from copy import deepcopy
from typing import Any

import numpy as np

from stargeo.core.samples import Samples
from stargeo.inference.fitted import FittedModel
from stargeo.models.building import own_random_streams

N_ROWS = 64
# As a share of the largest output. A GPU rounds more coarsely, and in another order.
TOLERANCE, TOLERANCE_ACROSS_DEVICES = 1e-4, 1e-2


def make_probe(model: FittedModel, like: Samples) -> dict[str, Any]:
    """Draw rows shaped like the training rows, from mild to extreme, and predict them."""
    random = np.random.default_rng(0)
    features = random.normal(size=(*like.features.shape[:0:-1], N_ROWS))
    rows = {
        "features": np.ascontiguousarray((features * np.geomspace(0.3, 5, N_ROWS)).T, np.float32),
        "coords": random.uniform(like.coords.min(axis=0), like.coords.max(axis=0), (N_ROWS, 2)),
        "target": np.zeros(N_ROWS, like.target.dtype),
        "time": None if like.time is None else random.choice(like.time, N_ROWS),
    }
    device = model.method.setup.training.device
    return {"rows": rows, "outputs": _outputs(model, rows), "device": device}


def answers_as_before(model: FittedModel, probe: dict[str, Any]) -> bool:
    """Return whether the model predicts the probe's rows as it did when it was saved."""
    before, now = probe["outputs"], _outputs(model, probe["rows"])
    on_cpu = probe["device"] == model.method.setup.training.device == "cpu"
    share = TOLERANCE if on_cpu else TOLERANCE_ACROSS_DEVICES
    slack = share * np.abs(before[np.isfinite(before)]).max(initial=0)
    return now.shape == before.shape and np.allclose(now, before, 0, slack, equal_nan=True)


def _outputs(model: FittedModel, rows: dict[str, Any]) -> np.ndarray:
    copies = deepcopy(rows)  # A user's network may work in place.
    with own_random_streams(0):
        found = model.method.predict(Samples(**copies))
    parts = [v for layer, v in found.layers.items() if layer.units in ("target", "spread")]
    return np.column_stack([found.outputs, *parts]).astype(np.float64)
