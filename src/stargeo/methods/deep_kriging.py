"""The added-features baseline, DeepKriging (Chen, Li, Reich and Sun)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from stargeo.data.samples import Samples
from stargeo.errors import StargeoError
from stargeo.gp.neighbours import Tree
from stargeo.methods.interface import Method, Prediction, State
from stargeo.models.building import load_weights, weights_of
from stargeo.training import Job, train_networks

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

    def fit(self, train: Samples, val: Samples) -> None:
        setup = self.setup
        ordered = self._spread_out(self._points(train))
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
        job = Job(self.network, next(widened), next(widened), setup.seed)
        [self.curves[self.label]] = train_networks([job], setup.training, self.label)

    def predict(self, samples: Samples) -> Prediction:
        step = CELLS_AT_ONCE // (self.setup.n_steps * (1 + sum(map(len, self.knots)))) + 1
        parts = (samples.take(slice(at, at + step)) for at in range(0, len(samples) or 1, step))
        features = (self._with_bases(part).features for part in parts)
        outputs = [self.setup.forward(self.network, each) for each in features]
        return Prediction(np.concatenate(outputs))

    def state(self) -> State:
        return {"network": weights_of(self.network), "knots": self.knots}

    def restore(self, state: State) -> None:
        self.knots = state["knots"]
        self._prepare()
        load_weights(self.network, state["network"])

    def _spread_out(self, points: np.ndarray) -> np.ndarray:
        """Return the distinct points in a max-min order that depends on neither units nor place."""
        space = self.setup.space
        local = points @ space.local_axes().T if space.geographic else points
        # Rounded in a box of side 1, so that a lattice's ties fall alike in any units.
        boxed = (local - local.min(axis=0)) / (np.ptp(local, axis=0).max() or 1.0)
        sites, first = np.unique(boxed.round(9), axis=0, return_index=True)
        return points[first[np.argsort(Tree(sites).ranks)]]

    def _prepare(self) -> None:
        self.network = self.setup.new_network(extra_features=sum(map(len, self.knots)))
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
