"""Where region B comes from: other keys of the data set, or a half of it."""

from dataclasses import replace
from typing import Any

import numpy as np
from omegaconf import DictConfig, OmegaConf

from stargeo.config import CONFIG_DIR, Config, checked
from stargeo.core.errors import StargeoError, suggest
from stargeo.data.dataset import Dataset, SceneData
from stargeo.data.subsets import only_rows

# The axis, and the direction along it.
HALVES = {"east": (0, 1), "west": (0, -1), "north": (1, 1), "south": (1, -1)}
OPPOSITE = {"east": "west", "west": "east", "north": "south", "south": "north"}


def dataset_config(dataset: Config, changes: dict[str, Any]) -> Config:
    """Return the checked config of region B: A's, or the named loader's, with the changes."""
    options: dict[str, Any] = {
        path.stem: OmegaConf.to_container(OmegaConf.load(path))
        for path in sorted((CONFIG_DIR / "dataset").glob("*.yaml"))
    }
    changes = dict(changes)
    if (name := changes.pop("dataset", None)) is not None:
        if str(name) not in options:
            raise StargeoError(f"there is no dataset named {name}: {suggest(str(name), options)}")
        start = options[name]
    else:
        same_loader = [own for own in options.values() if own["_target_"] == dataset["_target_"]]
        start = (same_loader[0] if same_loader else {}) | dataset
    return checked(DictConfig({"transfer.to": start | changes}), groups=())["transfer.to"]


def halves(data: Dataset, half: str) -> tuple[Dataset, Dataset]:
    """Cut the labelled rows at the middle of their extent. The named half comes second."""
    axis, direction = HALVES[half]
    if isinstance(data, SceneData) and axis == 1 and data.scene.grid.spacing(1)[1] > 0:
        direction = -direction  # In an image without a CRS, y grows down the page.
    along = direction * data.space.planar(data.coords)[:, axis]
    beyond = along - along.min() > np.ptp(along) * (0.5 + 1e-9)
    if not beyond.any():
        raise StargeoError(f"{data.name} has no {half} half: choose another transfer.half")
    return _part(data, ~beyond, OPPOSITE[half]), _part(data, beyond, half)


def _part(data: Dataset, kept: np.ndarray, half: str) -> Dataset:
    part = only_rows(data, kept, f"in the {OPPOSITE[half]} half")
    return replace(part, name=f"{data.name}, {half} half")
