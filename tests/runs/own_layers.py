"""A user's method that gives layers of its own."""

from dataclasses import dataclass

import numpy as np

from stargeo.core.classes import Classes
from stargeo.methods.interface import Method, Prediction
from stargeo.methods.prediction import Layer

CEILING = Layer("ceiling", "target")
SIDE = Layer("side", "class", "uint8", legend=Classes(["even", "odd"], [10, 20]))
CHANCE = Layer("chance", "probability", "uint8", raster="odds")


@dataclass
class Layered(Method):
    """Predicts the standardised feature, with a ceiling two standard deviations above it."""

    label = "layered"
    reports = ("runs.own_layers.sign",)

    def fit(self, train, val):
        self.tree = "a user's own attribute, and no tree of regions"

    def predict(self, samples):
        ones, column = np.ones(len(samples)), (samples.coords[:, 0] // 20).astype(int)
        outputs = samples.features[:, :1]
        own = {CEILING: outputs + 2, SIDE: column % 2, CHANCE: ones / 4}
        return Prediction(outputs, own, sd=ones)

    def state(self):
        return {}

    def restore(self, state):
        pass


def sign(outcome, folder):
    (folder / "signed.txt").write_text(f"{outcome.shown['ceiling'][0]}")
