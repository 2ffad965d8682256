"""Methods of the tests' own, whose predictive distributions are known exactly."""

import math
from dataclasses import dataclass

import numpy as np

import stargeo
from stargeo import runner
from stargeo.core.quantiles import mean_and_sd, normal_quantiles
from stargeo.methods.interface import Method, Prediction


def run_own(name, folder, *overrides, data=None):
    """Run a method of this file."""
    config = stargeo.compose("method=nn_gls", "split=random", *overrides)
    return runner.execute(config | {"method": {"_target_": f"{__name__}.{name}"}}, folder, [], data)


@dataclass
class Stateless(Method):
    def fit(self, train, val):
        self.restore({})

    def state(self):
        return {}

    def restore(self, state):
        pass

    def first_feature(self, samples):
        scaling = self.setup.scaling
        return samples.features[:, 0] * scaling.feature_scale[0] + scaling.feature_offset[0]

    def standardised(self, values):
        scaling = self.setup.scaling
        return ((values - scaling.target_offset) / scaling.target_scale).astype(np.float32)


class Point(Stateless):
    """The first feature, with no interval."""

    label = "point"

    def predict(self, samples):
        return Prediction(self.standardised(self.first_feature(samples))[:, None])


class Bell(Point):
    """Normal(first feature, 2)."""

    label = "bell"

    def predict(self, samples):
        sd = np.full(len(samples), 2 / self.setup.scaling.target_scale)
        return super().predict(samples).with_layers(sd=sd)


class CutBell(Bell):
    """That law, with its tails moved on to 0 and 3."""

    def restore(self, state):
        self.bounds = (0.0, 3.0)


class Nearest(Stateless):
    """A class's logit falls with the square of its index's distance from the first feature."""

    label = "nearest"

    def predict(self, samples):
        gaps = self.first_feature(samples)[:, None] - np.arange(self.setup.n_outputs)
        return Prediction(-(gaps.round(1) ** 2))  # The rounding makes ties.


class Rain(Stateless):
    """sinh(max(0, Normal(first feature, 2)) / 4): skewed, and often exactly 0."""

    label = "rain"

    def restore(self, state):
        self.bounds = (0.0, math.inf)

    def predict(self, samples):
        root = normal_quantiles(self.first_feature(samples), np.full(len(samples), 2))
        quantiles = self.standardised(np.sinh(root.clip(0) / 4))
        mean, sd = mean_and_sd(quantiles)
        return Prediction(mean[:, None], quantiles=quantiles, sd=sd)
