"""branch_weights.png: where STAR-M's moderator leans on each branch (the paper's Fig. 6)."""

from pathlib import Path
from typing import Any

import numpy as np

from stargeo.core.samples import Samples
from stargeo.data.dataset import SceneData, TableData
from stargeo.data.passes import read_pixels
from stargeo.experiment.outcome import Outcome
from stargeo.inference.prediction_table import samples_of
from stargeo.inference.verdicts import Verdict
from stargeo.reporting.maps import Map, save_maps

MOST_MAPS = 12
MOST_PLACES = 100_000
CHUNK = 8192


def write(outcome: Outcome, folder: Path) -> None:
    """Map each branch's weight, averaged over the classes. One branch alone has no map."""
    model = outcome.trial.model
    moderated: Any = model.method
    if model.method.summary()["n_partitions"] < 2:
        return
    samples, spacing = _places(outcome)
    chunks = samples.chunks(CHUNK)
    weights = np.concatenate([moderated.weights(chunk).mean(axis=2) for chunk in chunks])
    shown = np.sort(np.argsort(-weights.std(axis=0), kind="stable")[:MOST_MAPS])
    low, high = np.quantile(weights, [0.005, 0.995])
    maps = [
        Map(f"Branch {b + 1}", samples.coords, weights[:, b], spacing=spacing, limits=(low, high))
        for b in shown
    ]
    which = f", the {MOST_MAPS} that vary most" if weights.shape[1] > MOST_MAPS else ""
    heading = f"{outcome.trial.data.name}: branch weights{which}"
    per_row = 2 if len(maps) == 4 else 3
    save_maps(maps, model.schema.space, folder / "branch_weights.png", heading, per_row)


def _places(outcome: Outcome) -> tuple[Samples, tuple[float, float] | None]:
    """Return samples all over the map, and their spacing if they lie on a lattice."""
    model, data, val = outcome.trial.model, outcome.trial.data, outcome.trial.val
    if isinstance(data, TableData):
        return samples_of(model, data, _thinned(outcome.predicted_rows)), None
    if len(val) >= MOST_PLACES:  # These are in memory, which saves a pass over a large scene.
        return val.take(_thinned(np.arange(len(val)))), None
    assert isinstance(data, SceneData)
    grid = data.scene.grid
    stride = int(np.ceil(np.sqrt(grid.height * grid.width / MOST_PLACES)))
    rows, cols = np.arange(0, grid.height, stride), np.arange(0, grid.width, stride)
    pixels = (rows[:, None] * grid.width + cols).ravel()
    [raw] = read_pixels(data.scene, [pixels])
    if not (seen := outcome.trial.screen.sift(raw)[0] <= Verdict.FILLED).any():
        return outcome.trial.train.join(val), None
    return model.samples(raw[seen], grid.centres(pixels[seen])), grid.spacing(stride)


def _thinned(rows: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(rows)[:MOST_PLACES])
