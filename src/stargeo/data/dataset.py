"""What a loader returns: labelled rows, with their features in a table or in a scene."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError, suggest
from stargeo.core.samples import Task
from stargeo.core.space import Space
from stargeo.data.layout import TableLayout, find_column
from stargeo.data.scene import Scene

MOST_CLASSES = 1_000


@dataclass(kw_only=True)
class Dataset(ABC):
    """The rows that have both a target and a location."""

    name: str  # heads every table and map
    simulated: bool = False
    task: Task
    target_name: str
    target: np.ndarray  # class indices, or float64 values in the user's units
    classes: Classes | None = None
    coords: np.ndarray  # float64, (rows, 2)
    space: Space
    time: np.ndarray | None = None  # float64 period of each row
    # int64 from 0: rows of one polygon or site share a number. None: each row stands alone.
    groups: np.ndarray | None = None
    grouped_by: str | None = None  # what those groups are; None until `with_groups` has looked
    genuine: list[str] = field(default_factory=list)  # values or features that the user vouches for
    true_mean: np.ndarray | None = None  # simulations: the target's mean function
    true_region: np.ndarray | None = None  # simulations: the planted region
    files: list[Path] = field(default_factory=list)  # the inputs, for their checksums
    rows_read: int
    left_out: dict[str, int] = field(default_factory=dict)  # reason -> number of rows
    notes: dict[str, str] = field(default_factory=dict)  # what the loader decided, for run.json

    def __post_init__(self) -> None:
        if self.simulated and "simulated" not in self.name:
            self.name += " (simulated)"
        if self.space.centre == Space.centre:
            self.space = self.space.centred_on(self.coords)

    @property
    @abstractmethod
    def n_steps(self) -> int:
        """The length of each row's series, or 1."""

    @property
    @abstractmethod
    def bands(self) -> list[str]:
        """The names of one step's raw features."""

    @abstractmethod
    def column(self, name: str) -> np.ndarray:
        """Return each row's value in a column that a split goes by."""


@dataclass(kw_only=True)
class TableData(Dataset):
    """A table, with its features in memory."""

    frame: pd.DataFrame  # every row and column of the input, as it goes to predictions.csv
    rows: np.ndarray  # where in `frame` each labelled row is
    # For every row of `frame`: float64 columns, or text for categories, with NaN where empty.
    features: pd.DataFrame
    all_coords: np.ndarray  # for every row of `frame`, NaN where empty
    all_time: np.ndarray | None = None
    layout: TableLayout

    @property
    def n_steps(self) -> int:
        return self.layout.steps

    @property
    def bands(self) -> list[str]:
        return _step_names(list(self.features), self.n_steps)

    def column(self, name: str) -> np.ndarray:
        return self.frame[find_column(name, self.frame)].to_numpy()[self.rows]


@dataclass(kw_only=True)
class SceneData(Dataset):
    """The labelled pixels of a scene, whose features are read by window when they are needed."""

    scene: Scene
    pixels: np.ndarray  # ascending row * width + column of each labelled row
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # such as each pixel's field
    labels_are_raster: bool = False  # Then its patches may stand for polygons.

    @property
    def n_steps(self) -> int:
        return self.scene.n_steps

    @property
    def bands(self) -> list[str]:
        return self.scene.band_names

    def column(self, name: str) -> np.ndarray:
        for known, values in self.columns.items():
            if known.casefold() == name.casefold():
                return values
        advice = suggest(name, self.columns) if self.columns else "give the path of a raster"
        raise StargeoError(f"split.column {name} is no column or file of {self.name}: {advice}")


def _step_names(columns: list[str], n_steps: int) -> list[str]:
    """Name each feature of a series by what its columns share: t1_red and t2_red give red."""
    width = len(columns) // n_steps
    names = []
    for feature in range(width):
        dated = columns[feature::width]
        suffix = os.path.commonprefix([name[::-1] for name in dated])[::-1]
        shared = max(suffix, os.path.commonprefix(dated), key=len)
        names.append(shared.strip("_-. ") if n_steps > 1 else shared)
    return names if all(names) and len(set(names)) == width else columns[:width]
