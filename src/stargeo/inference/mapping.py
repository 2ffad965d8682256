"""Predicting a scene window by window, into GeoTIFFs on its own grid."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from stargeo.core.classes import Classes
from stargeo.core.samples import Samples
from stargeo.data.crs import reproject
from stargeo.data.scene import Scene
from stargeo.data.splits.roles import Role
from stargeo.formats.colours import region_classes
from stargeo.formats.geotiff import create_geotiff
from stargeo.formats.pixel_grid import PixelGrid
from stargeo.inference.fitted import Answer, FittedModel
from stargeo.inference.screening import Screen, Tally, Verdict

# By layer name: (pixels,), or for a regression's prediction (bands, pixels).
Layers = dict[str, np.ndarray]
SPLIT_CLASSES = Classes(["train", "val", "test"], [Role.TRAIN, Role.VAL, Role.TEST])


def window_samples(
    model: FittedModel, screen: Screen, scene: Scene, window: Window
) -> tuple[np.ndarray, Samples, Tally]:
    """Return each pixel's verdict, the samples of those that can be predicted, and the tally."""
    raw, coords = scene.read(window), places_of(scene.grid.pixels_in(window), scene.grid, model)
    raw[np.isnan(coords[:, 0])] = np.nan  # The run's projection may not reach that far.
    verdicts, tally = screen.sift(raw)
    if not (seen := verdicts <= Verdict.FILLED).all():
        raw, coords = raw[seen], coords[seen]
    features = model.preprocessor.transform(raw, in_place=True)
    return verdicts, model.with_features(features, coords), tally


def places_of(pixels: np.ndarray, grid: PixelGrid, model: FittedModel) -> np.ndarray:
    """Return the pixels' centres in the run's CRS."""
    coords = grid.centres(pixels)
    if grid.crs and (crs := model.schema.space.crs) and grid.crs.to_wkt() != crs:
        return reproject(coords, grid.crs.to_wkt(), crs)
    return coords


def predict_window(
    model: FittedModel, seen: np.ndarray, samples: Samples
) -> tuple[Answer | None, Layers]:
    """Return the answer for the pixels with data, and what each map holds in the window."""
    if not len(samples):
        return None, {}
    answer = model.predict(samples)

    def spread(values: np.ndarray, blank: Any, dtype: Any) -> np.ndarray:
        layer = np.full((*values.shape[:-1], len(seen)), blank, dtype)
        layer[..., seen] = values
        return layer

    if (classes := model.schema.classes) and answer.probabilities is not None:
        dtype, blank = _code_type(classes)
        chosen = answer.probabilities[np.arange(len(samples)), answer.prediction]
        layers = {
            "prediction": spread(np.array(classes.codes)[answer.prediction], blank, dtype),
            "confidence": spread(np.rint(100 * chosen), 255, np.uint8),
        }
    else:
        bands = np.stack([answer.prediction, *answer.interval().values()])
        layers = {"prediction": spread(bands, np.nan, np.float32)}
    if answer.partition is not None:
        layers["partition"] = spread(answer.partition, 0, np.uint16)
    return answer, layers


class MapWriter(ExitStack):
    """A GeoTIFF for each layer, opened when it first appears. Windows not written are nodata."""

    def __init__(self, grid: PixelGrid, model: FittedModel, path_of: Callable[[str], Path]) -> None:
        super().__init__()
        self.grid, self.model, self.path_of = grid, model, path_of
        self.files: dict[str, DatasetWriter] = {}

    def write(self, window: Window, layers: Layers) -> None:
        """Write one window of each layer."""
        for name, values in layers.items():
            bands = values.reshape(-1, window.height, window.width)
            if name not in self.files:
                self.files[name] = self._open(name, bands)
            self.files[name].write(bands, window=window)

    def _open(self, name: str, bands: np.ndarray) -> DatasetWriter:
        schema = self.model.schema
        classes, blank = {"split": SPLIT_CLASSES}.get(name), 0.0
        names = [name]
        if name == "partition":
            classes = region_classes(self.model.method.summary()["n_partitions"])
        elif name == "confidence":
            names, blank = ["confidence (%)"], 255
        elif name == "prediction" and schema.classes:
            classes, blank = schema.classes, _code_type(schema.classes)[1]
        elif name == "prediction":
            blank = np.nan
            names += ["mean", "sd", "lower", "upper"][5 - len(bands) :]
        file = self.enter_context(
            create_geotiff(self.path_of(name), self.grid, bands.dtype, blank, names, classes)
        )
        file.update_tags(trained_on=schema.name, method=self.model.method.label)
        return file


def _code_type(classes: Classes) -> tuple[Any, int]:
    """Return the smallest type that holds the class codes, and a spare value for nodata."""
    for dtype in (np.uint8, np.uint16, np.int32, np.int64):
        limits = np.iinfo(dtype)
        if limits.min <= min(classes.codes) and max(classes.codes) < limits.max:
            break
    return dtype, limits.max if 0 in classes.codes else 0
