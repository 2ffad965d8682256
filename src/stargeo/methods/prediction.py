"""What a method says of some rows: its outputs, and any named layers beside them."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self, get_args

import numpy as np

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError

MAIN = "prediction"  # the name of the first layer, and of the raster that holds it

Units = Literal[
    "own",  # written as the method gives them
    "target",  # standardised like the outputs, and written in the target's units
    "spread",  # a difference between such values, so scaled back but not shifted
    "probability",  # from 0 to 1; a raster of integers holds it in percent
    "class",  # an index into the legend: tables hold the class's name, and rasters its code
    "region",  # counted from 1, up to the `n_partitions` of the method's summary
]


@dataclass(frozen=True)
class Layer:
    """One value for each row, which becomes a column of tables and a band of maps.

    Layers that name the same `raster` are its bands. The bands of a GeoTIFF share one type, so a
    layer that cannot share the first band's gets a file under its own name.
    """

    name: str
    units: Units = "own"
    dtype: str = "float32"  # in a raster; tables keep the precision that the method gave
    nodata: float | None = None  # None: NaN, or the largest value of an integer type
    legend: Classes | None = None  # the names and colours that a GIS shows for its codes
    raster: str | None = MAIN  # another name is a file beside the map; None is tables only

    def __post_init__(self) -> None:
        # Each setting gets one spelling, which can be compared and saved as JSON.
        object.__setattr__(self, "dtype", np.dtype(self.dtype).name)
        if self.nodata is not None and np.isnan(self.nodata):
            object.__setattr__(self, "nodata", None)
        if np.dtype(self.dtype).kind not in "iuf":
            raise StargeoError(f"layer '{self.name}' needs a dtype such as uint8 or float32")
        if self.units not in get_args(Units):
            raise StargeoError(f"layer '{self.name}': units is one of {', '.join(get_args(Units))}")
        if self.units == "class" and not self.legend:
            raise StargeoError(f"layer '{self.name}' holds classes, so it needs a legend")
        if self.raster is not None and not re.fullmatch(r"[\w.-]+", self.name + self.raster):
            raise StargeoError(
                f"layer '{self.name}' may name a file: use only letters, digits, '_', '.' and '-'"
            )

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def is_integer(self) -> bool:
        return np.dtype(self.dtype).kind in "iu"

    @property
    def blank(self) -> float:
        """What a raster holds where there is no prediction."""
        if self.nodata is not None:
            return self.nodata
        return np.iinfo(self.dtype).max if self.is_integer else np.nan


PARTITION = Layer("partition", "region", "uint16", nodata=0, raster="partition")
MEAN = Layer("mean", "target")  # the mean function, without the spatial effect
SD = Layer("sd", "spread")  # the predictive standard deviation
# The layers that a method can give by keyword, in the order of their columns and bands.
STANDARD_LAYERS = {layer.name: layer for layer in (PARTITION, MEAN, SD)}


@dataclass(init=False)
class Prediction:
    """A method's answer for some rows, in standardised units.

    Standard layers go by keyword, as in `Prediction(outputs, sd=sd)`. A method declares any
    other itself, as in `Prediction(outputs, {Layer("distance"): distances})`.
    """

    outputs: np.ndarray  # (rows, n_outputs): logits, or the predicted value
    layers: dict[Layer, np.ndarray]  # each (rows,)
    # (rows, levels) of `core.quantiles`, if the law is not normal. Their mean is the output.
    quantiles: np.ndarray | None

    def __init__(
        self,
        outputs: np.ndarray,
        layers: Mapping[Layer, np.ndarray] | None = None,
        quantiles: np.ndarray | None = None,
        **standard: np.ndarray | None,
    ) -> None:
        if unknown := sorted(standard.keys() - STANDARD_LAYERS.keys()):
            raise StargeoError(
                f"Prediction knows no layer '{unknown[0]}': "
                f"write Prediction(outputs, {{Layer('{unknown[0]}'): values}})"
            )
        given = {**(layers or {}), **{STANDARD_LAYERS[k]: v for k, v in standard.items()}}
        self.outputs, self.quantiles = outputs, quantiles
        self.layers = {
            layer: _one_per_row(layer, values, len(outputs))
            for layer in [*STANDARD_LAYERS.values(), *given]
            if (values := given.get(layer)) is not None
        }

    def with_layers(self, **standard: np.ndarray | None) -> Self:
        """Return the same prediction with these layers too."""
        return type(self)(self.outputs, self.layers, self.quantiles, **standard)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the chosen rows."""
        layers = {layer: values[rows] for layer, values in self.layers.items()}
        quantiles = None if self.quantiles is None else self.quantiles[rows]
        return type(self)(self.outputs[rows], layers, quantiles)

    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays from which `from_state` builds the same prediction."""
        layers = [[asdict(layer), values] for layer, values in self.layers.items()]
        return {"outputs": self.outputs, "layers": layers, "quantiles": self.quantiles}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        layers = {
            Layer(**fields | {"legend": fields["legend"] and Classes(**fields["legend"])}): values
            for fields, values in state["layers"]
        }
        return cls(state["outputs"], layers, state.get("quantiles"))


def _one_per_row(layer: Layer, values: np.ndarray, n_rows: int) -> np.ndarray:
    if np.size(values) != n_rows:
        raise StargeoError(
            f"layer '{layer.name}' needs one value for each of {n_rows:,} rows, "
            f"and has the shape {np.shape(values)}"
        )
    return np.reshape(values, -1)
