"""Predictions in the user's units, as named layers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stargeo.core.classes import Classes
from stargeo.methods.prediction import MAIN, Layer

# Layers that follow from a method's outputs. `FittedModel.answer` computes them.
VALUE = Layer(MAIN, "target")
LOWER, UPPER = Layer("lower", "target"), Layer("upper", "target")  # of the 95% interval
CONFIDENCE = Layer("confidence", "probability", "uint8", raster="confidence")


def class_layer(classes: Classes) -> Layer:
    """Return the layer of the predicted class, in the smallest type with a spare nodata value."""
    for dtype in ("uint8", "uint16", "int32", "int64"):
        limits = np.iinfo(dtype)
        if limits.min <= min(classes.codes) and max(classes.codes) < limits.max:
            break
    return Layer(MAIN, "class", dtype, limits.max if 0 in classes.codes else 0, classes)


def probability_layers(classes: Classes) -> list[Layer]:
    """Return the layer of each class's probability."""
    return [Layer(f"p_{name}", "probability", raster=None) for name in classes.names]


@dataclass(frozen=True)
class Answer:
    """The layers of some rows, in the order of their columns. `answer["sd"]` reads one."""

    layers: dict[Layer, np.ndarray]

    @cached_property
    def _by_name(self) -> dict[str, np.ndarray]:
        return {layer.name: values for layer, values in self.layers.items()}

    def __getitem__(self, name: str) -> np.ndarray:
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def get(self, name: str, default: np.ndarray) -> np.ndarray:
        """Return a layer, or `default` if the method does not give it."""
        return self._by_name.get(name, default)

    @property
    def prediction(self) -> np.ndarray:
        """The class indices, or the values."""
        return self[MAIN]

    def take(self, rows: np.ndarray) -> Self:
        """Return the chosen rows."""
        return type(self)({layer: values[rows] for layer, values in self.layers.items()})

    def without_probabilities(self) -> Self:
        """Return the layers that are small enough to keep for every scored row of a scene."""
        return type(self)({k: v for k, v in self.layers.items() if k.units != "probability"})

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Return the parts one after another."""
        if len(parts) == 1:
            return parts[0]
        return cls({k: np.concatenate([part.layers[k] for part in parts]) for k in parts[0].layers})
