"""The added-features baseline, DeepKriging (Chen, Li, Reich and Sun)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.core.ties import snapped
from stargeo.gp.neighbours import KdTree
from stargeo.learners import Lesson, teach
from stargeo.methods.base import Base
from stargeo.methods.evidence import gains
from stargeo.methods.interface import Method, Prediction, State
from stargeo.methods.reach import Reach

COARSEST = 16  # knots; each further resolution has four times as many
SUPPORT = 2.5  # a basis function's radius, in knot spacings
MOST_CELLS = 2_000_000_000
CELLS_AT_ONCE = 20_000_000


@dataclass
class DeepKriging(Method):
    """Wendland functions at several resolutions join the features. It gives no intervals.

    The knots are the first training sites in max-min order, not a grid, so none is wasted on
    empty space and they suit the globe as well as a plane.
    """

    label = "DeepKriging"

    resolutions: int

    def __post_init__(self) -> None:
        # With no features, the basis functions are all that there is to predict from.
        self.base = Base(self.setup) if self.setup.n_features else None
        self.reach = Reach(None)

    def fit(self, train: Samples, val: Samples) -> None:
        setup = self.setup
        ordered = self._points(train)[self._spread_out(train.coords)]
        sizes = sorted(
            {min(COARSEST * 4**level, len(ordered)) for level in range(self.resolutions)}
        )
        self.knots = [ordered[:size] for size in sizes if size > 1]
        if (len(train) + len(val)) * setup.n_steps * sum(sizes) > MOST_CELLS:
            raise StargeoError(
                f"{len(train) + len(val):,} rows of {sum(sizes):,} basis functions pass the limit "
                f"of {MOST_CELLS:,} values: lower method.resolutions or split.keep"
            )
        self._prepare()
        widened = (setup.examples(self._with_bases(samples)) for samples in (train, val))
        lesson = Lesson(self.learner, next(widened), next(widened), setup.seed)
        [self.curves[self.label]] = teach([lesson], setup.training, self.label)
        if self.base:
            setup.fit_stage(self.base, train, val)
            gained = gains(setup, val, self.base.unseen_outputs(val), self._outputs(val))
            self.reach = Reach.validated(setup, train, val, gained)

    def predict(self, samples: Samples) -> Prediction:
        plain = self.base.outputs if self.base else self._outputs
        return Prediction(self.reach.blend(self.setup.space, samples, plain, self._outputs))

    def held_out(self, val: Samples) -> Prediction:
        plain = self.base.unseen_outputs if self.base else self._outputs
        return Prediction(self.reach.blend(self.setup.space, val, plain, self._outputs))

    def summary(self) -> State:
        return {"reach": self.reach.distance}

    def state(self) -> State:
        plain = {"base": self.base and self.base.state(), "reach": self.reach.state()}
        return {"learner": self.learner.state(), "knots": self.knots} | plain

    def restore(self, state: State) -> None:
        self.knots, self.reach = state["knots"], Reach(**state["reach"])
        self._prepare()
        self.learner.restore(state["learner"])
        if self.base and state["base"]:
            self.base.restore(state["base"])

    def _outputs(self, samples: Samples) -> np.ndarray:
        step = CELLS_AT_ONCE // (self.setup.n_steps * (1 + sum(map(len, self.knots)))) + 1
        parts = (samples.take(slice(at, at + step)) for at in range(0, len(samples) or 1, step))
        features = (self._with_bases(part).features for part in parts)
        return np.concatenate([self.learner.predict(each) for each in features])

    def _spread_out(self, coords: np.ndarray) -> np.ndarray:
        """Return a row for each site, in a max-min order that depends on no unit or place."""
        local = self.setup.space.local(coords)
        boxed = (local - local.min(axis=0)) / (np.ptp(local, axis=0).max() or 1.0)
        sites, first = np.unique(snapped(boxed), axis=0, return_index=True)
        return first[np.argsort(KdTree(sites).ranks)]

    def _prepare(self) -> None:
        self.learner = self.setup.new_learner(extra_features=sum(map(len, self.knots)))
        self._trees = [KDTree(knots) for knots in self.knots]
        self._radii = [SUPPORT * np.median(t.query(t.data, k=2)[0][:, 1]) for t in self._trees]

    def _points(self, samples: Samples) -> np.ndarray:
        points = self.setup.space.cartesian(samples.coords)
        return np.pad(points, [(0, 0), (0, 3 - points.shape[1])])

    def _with_bases(self, samples: Samples) -> Samples:
        """Append the basis functions to the features, at each step of a series."""
        widths = [(0, 0)] * (samples.features.ndim - 1) + [(0, sum(map(len, self.knots)))]
        features, column = np.pad(samples.features, widths), self.setup.n_features
        points = KDTree(self._points(samples))
        for knots, radius in zip(self._trees, self._radii, strict=True):
            near = points.sparse_distance_matrix(knots, radius, output_type="ndarray")
            d = near["v"] / radius
            wendland = (1 - d) ** 6 * (35 * d**2 + 18 * d + 3) / 3
            by_step = features.reshape(len(samples), self.setup.n_steps, features.shape[-1])
            by_step[near["i"], :, column + near["j"]] = wendland[:, None]
            column += knots.n
        return replace(samples, features=features)
