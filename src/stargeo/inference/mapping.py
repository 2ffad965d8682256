"""Layers as GeoTIFFs on a scene's own grid, written window by window."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from stargeo.core.errors import StargeoError
from stargeo.formats.colours import region_classes
from stargeo.formats.geotiff import create_geotiff
from stargeo.formats.pixel_grid import PixelGrid
from stargeo.formats.table_text import printable
from stargeo.inference.answer import PROBABILITIES, Answer, probability_layers
from stargeo.inference.fitted import FittedModel
from stargeo.inference.laws import Shares
from stargeo.methods.prediction import Layer

# Every pixel of one window, row by row, as each layer's raster holds it. `PROBABILITIES` has such
# a row for each class.
Bands = dict[Layer, np.ndarray]


def as_bands(answer: Answer, predicted: np.ndarray) -> Bands:
    """Spread an answer over a window, in which `predicted` marks the pixels that it is for."""
    bands = {}
    for layer, values in answer.layers.items():
        if layer.raster is not None:
            bands[layer] = np.full(len(predicted), layer.blank, layer.dtype)
            bands[layer][predicted] = _stored(layer, values)
    return bands


def probability_bands(shares: Shares, predicted: np.ndarray) -> np.ndarray:
    """Spread each class's probability over a window likewise."""
    shape = len(predicted), shares.table.shape[1]
    pixels, percent = np.full(shape, PROBABILITIES.blank, PROBABILITIES.dtype), 100 * shares.table
    pixels[predicted] = np.rint(percent, out=percent)
    return np.ascontiguousarray(pixels.T)


def _stored(layer: Layer, values: np.ndarray) -> np.ndarray:
    """Return the numbers that stand for the values in a raster."""
    if layer.units == "class" and layer.legend:
        values = np.array(layer.legend.codes)[values]
    if not layer.is_integer:
        return values
    if values.dtype.kind == "f":
        values = np.rint(100 * values if layer.units == "probability" else values)
    limits = np.iinfo(layer.dtype)
    if not limits.min <= values.min() <= values.max() <= limits.max:
        raise StargeoError(
            f"layer '{layer.name}' holds values from {values.min():g} to {values.max():g}, which "
            f"{layer.dtype} cannot: give the layer another dtype"
        )
    return values


class MapWriter(ExitStack):
    """Opens each raster when it first appears. Windows that are not written are nodata."""

    def __init__(self, grid: PixelGrid, model: FittedModel, path_of: Callable[[str], Path]) -> None:
        super().__init__()
        self.grid, self.model, self.path_of = grid, model, path_of
        self.files: dict[str, DatasetWriter] = {}

    def write(self, window: Window, bands: Bands) -> None:
        """Write one window of each layer."""
        for raster, layers in _by_raster(list(bands)).items():
            if raster not in self.files:
                self.files[raster] = self._open(raster, layers)
            stacked = np.vstack([bands[layer] for layer in layers])
            self.files[raster].write(
                stacked.reshape(-1, window.height, window.width), window=window
            )

    def _open(self, raster: str, layers: list[Layer]) -> DatasetWriter:
        first, method, path = layers[0], self.model.method, self.path_of(raster)
        if any(Path(file.name) == path for file in self.files.values()):
            raise StargeoError(f"layer '{first.name}' would replace {path.name}: rename its raster")
        legend = first.legend
        if first.units == "region":
            legend = region_classes(method.summary()["n_partitions"])
        names = [name for layer in layers for name in self._band_names(layer)]
        file = self.enter_context(
            create_geotiff(path, self.grid, first.dtype, first.blank, names, legend)
        )
        file.update_tags(trained_on=self.model.schema.name, method=method.label)
        return file

    def _band_names(self, layer: Layer) -> list[str]:
        classes = self.model.schema.classes
        named = probability_layers(classes) if classes and layer == PROBABILITIES else [layer]
        unit = " (%)" if layer.units == "probability" and layer.is_integer else ""
        return [printable(each.name) + unit for each in named]


def _by_raster(layers: list[Layer]) -> dict[str, list[Layer]]:
    """Return the bands of each raster."""
    rasters: dict[str, list[Layer]] = {}
    for layer in layers:
        for raster in (layer.raster or layer.name, layer.name):
            bands = rasters.setdefault(raster, [])
            if not bands or _can_share(bands[0], layer):
                bands.append(layer)
                break
        else:
            raise StargeoError(f"layer '{layer.name}' cannot be a band of the raster of its name")
    return rasters


def _can_share(first: Layer, other: Layer) -> bool:
    """A GeoTIFF has one type and one nodata value, and a colour table only if it has one band."""
    has_legend = any(layer.legend or layer.units == "region" for layer in (first, other))
    same_blank = np.array_equal(first.blank, other.blank, equal_nan=True)
    return first.dtype == other.dtype and same_blank and not has_legend
