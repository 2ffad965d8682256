"""Methods of the tests' own, whose predictive distributions are known exactly."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

import stargeo
from stargeo import runner
from stargeo.core.quantiles import mean_and_sd, normal_quantiles
from stargeo.methods.interface import Method, OutOfFold, Prediction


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


class Stack(Stateless):
    """Says what its last member says. Its out-of-fold rows are every other row that it is given."""

    label = "stack"

    def fit(self, train, val):
        both = train.join(val)
        rows = np.arange(0, len(both), 2)
        gaps = cdist(both.coords[rows], both.coords[1::2]).min(axis=1)
        self.restore({})
        self.out_of_fold = OutOfFold(rows, (both.coords[rows, 0] > 450).astype(int), gaps)
        for stage in self.stages():
            stage.unseen = stage.predict(both.take(rows))

    def restore(self, state):
        kinds = (Point, Bell) if self.setup.task == "regression" else (Commonest, Nearest)
        self.members, self.bounds = [kind(self.setup) for kind in kinds], (-5.0, math.inf)

    def stages(self):
        return [*self.members, self]

    def predict(self, samples):
        return self.members[-1].predict(samples)

    def summary(self):
        first, second = (member.label for member in self.members)
        near, far = {first: 0.25, second: 0.75}, {first: 0.0, second: 1.0}
        steps = [{"distance": 1500.0, "weights": near}, {"distance": None, "weights": far}]
        facts = {"weights": near, "weights_by_distance": steps, "distance_unit": "m"}
        return facts | {"dropped": {"STAR-GP": "too few rows"}, "bounds": [-5.0, None]}


class Commonest(Stateless):
    label = "first class"

    def predict(self, samples):
        return Prediction(np.eye(self.setup.n_outputs)[np.zeros(len(samples), int)])
