"""A run's predictions.csv, or its predictions.tif and the rasters beside it."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pandas as pd
from rasterio.windows import Window

from stargeo.data.dataset import SceneData
from stargeo.experiment.trial import Trial
from stargeo.formats.spreadsheet import write_csv
from stargeo.inference.mapping import Bands, MapWriter

FILE_STEMS = {"prediction": "predictions", "partition": "partitions"}  # Others keep their names.


class PredictionFiles(ExitStack):
    """The sink that a run hands to `evaluate`. Its rasters are whole once it is closed."""

    def __init__(self, trial: Trial, folder: Path) -> None:
        super().__init__()
        self.trial, self.folder = trial, folder

    def write_table(self, table: pd.DataFrame) -> None:
        write_csv(table, self.folder / "predictions.csv")

    def write_window(self, window: Window, bands: Bands) -> None:
        self._maps.write(window, bands)

    @cached_property
    def _maps(self) -> MapWriter:
        data = self.trial.data
        assert isinstance(data, SceneData)
        return self.enter_context(MapWriter(data.scene.grid, self.trial.model, self._path_of))

    def _path_of(self, raster: str) -> Path:
        return self.folder / f"{FILE_STEMS.get(raster, raster)}.tif"
