"""Predictions in the user's units, as named layers."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stargeo.core.classes import Classes
from stargeo.inference.laws import Law
from stargeo.methods.prediction import MAIN, Layer

# Layers that follow from a method's outputs. `FittedModel.answer` computes them.
VALUE = Layer(MAIN, "target")
LOWER, UPPER = Layer("lower", "target"), Layer("upper", "target")  # of the 95% interval
CONFIDENCE = Layer("confidence", "probability", "uint8", raster="confidence")
# Maps only: it stands for a band of each class, as a class's name cannot be a layer's in a map.
PROBABILITIES = Layer("probabilities", "probability", "uint8", raster="probabilities")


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
    law: Law | None = None  # the whole distributions, if the method gives any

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
        layers = {layer: values[rows] for layer, values in self.layers.items()}
        return type(self)(layers, self.law and self.law.take(rows))

    def without_law(self) -> Self:
        """Return the layers alone."""
        return type(self)(self.layers)

    def lean(self, without: Collection[Layer] = ()) -> Self:
        """Return the layers that are small enough to keep for every scored row of a scene."""
        kept = (k for k in self.layers if k.units != "probability" and k not in without)
        return type(self)({layer: self.layers[layer] for layer in kept})

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Return the parts one after another."""
        first, *others = parts
        if not others:
            return first
        layers = {k: np.concatenate([part.layers[k] for part in parts]) for k in first.layers}
        laws = [part.law for part in others if part.law]
        return cls(layers, first.law and first.law.followed_by(laws))
