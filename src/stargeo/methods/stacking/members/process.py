"""An exact Gaussian process over place and features. Classes are its indicator columns."""

import math

import numpy as np

from stargeo.core.blocks import halvings
from stargeo.core.compiled import in_parallel
from stargeo.core.quantiles import crps, normal_quantiles
from stargeo.core.samples import Samples
from stargeo.gp.exact import ExactGp, most_probable
from stargeo.gp.exact_kernel import KernelPrior, place_columns
from stargeo.learners.objective import flattened
from stargeo.likelihoods.warps import TargetWarp
from stargeo.methods.evidence import copies_labels
from stargeo.methods.interface import State
from stargeo.methods.stacking.folds import Fold, Plan, thinned
from stargeo.methods.stacking.member import Ground, Member, Place

MOST_ROWS = 2000
ROWS_PER_POLYGON = 8  # More would pass for as many independent labels.
ROWS_PER_PART = 500  # The kernel of more rows is fitted to blocks of them, taken as independent.
ROWS_TO_WARP, LEAST_TO_WARP = 400, 12
MOST_COMPONENTS = 32
SOFT_LIMIT = 2.0  # standard deviations, beyond which a feature's values are drawn in


def rows_for_process(rows: Samples) -> int:
    """Return how many of the rows it learns from."""
    most = ROWS_PER_POLYGON * rows.n_groups if copies_labels(rows) else MOST_ROWS
    return min(len(rows), most, MOST_ROWS)


class Process(Member):
    """Its kernel is in `gp/exact_kernel.py`."""

    label = "GP"
    place: Place = "fades"

    def seconds(self, rows: Samples, plan: Plan) -> float:
        n, width = rows_for_process(rows), min(self.ground.n_columns, MOST_COMPONENTS)
        step = n * min(n, ROWS_PER_PART) * (9e-8 + 5e-10 * width * self.setup.n_outputs)
        n_steps = 12 + 2 * len(plan.sizes) * (n <= ROWS_PER_PART)
        return n_steps * step + len(plan.sizes) * n**2 * (4e-8 + 1.5e-11 * n) + 2e-8 * n * len(rows)

    def start(self, rows: Samples, plan: Plan) -> None:
        super().start(rows, plan)
        random = np.random.default_rng(self.setup.seed)
        self._used = thinned(plan.whole.train, rows.groups, rows_for_process(rows), random)
        self._within: dict[int, np.ndarray] = {}
        used = rows.take(self._used)
        self.axes = _principal_axes(used)
        self.inputs, self.values = self._inputs_of(used), used.target[:, None].astype(float)
        if self.ground.has_classes:
            indicators = np.eye(self.setup.n_outputs)[used.target] - 1 / self.setup.n_outputs
            self.values = indicators / (np.sqrt(indicators.var(axis=0).mean()) or 1)
        seen = self._seen_in(plan.whole if plan.cross_fits else plan.near[0])
        self.draw = most_probable(self._prior, self._parts(seen))

    def fit_folds(self, folds: list[Fold]) -> list[np.ndarray]:
        def fit(fold: Fold) -> np.ndarray:
            seen, draw = self._seen_in(fold), self.draw
            if len(self._used) <= ROWS_PER_PART:  # On few rows the kernel too learns the labels.
                draw = most_probable(self._prior, self._parts(seen), draw, most_steps=2)
            process = self._given(draw, seen)
            if len(self._used) == len(self.rows) and not self.ground.has_classes:
                self._leave_groups_out(process, fold)
            return self._predict(process, self.rows.take(fold.held))

        return in_parallel(fit, folds)

    def within(self, fold: Fold) -> np.ndarray:
        if fold.number not in self._within:
            self._leave_groups_out(self._given(self.draw, self._seen_in(fold)), fold)
        return self._within[fold.number]

    def finish(self) -> None:
        self.process = self._given(self.draw, slice(None))

    def outputs(self, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
        return self._predict(self.process, samples)

    def state(self) -> State:
        return {name: getattr(self, name) for name in ("inputs", "values", "draw", "axes")}

    def restore(self, state: State) -> None:
        vars(self).update(state)
        self.finish()

    @property
    def _prior(self) -> KernelPrior:
        return KernelPrior.of(min(self.ground.n_columns, MOST_COMPONENTS), self.place != "ignored")

    def _inputs_of(self, samples: Samples) -> np.ndarray:
        place = [] if self.place == "ignored" else [place_columns(self.ground.points(samples))]
        return np.hstack([_components(samples, self.axes), *place])

    def _seen_in(self, fold: Fold) -> np.ndarray:
        return ~np.isin(self._used, fold.held)

    def _parts(self, seen: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        inputs, values = self.inputs[seen], self.values[seen]
        depth = max(math.ceil(math.log2(len(inputs) / ROWS_PER_PART)), 0)
        blocks = halvings(self.ground.points(self.rows.take(self._used[seen])), depth)
        return [(inputs[blocks == block], values[blocks == block]) for block in np.unique(blocks)]

    def _given(self, draw: np.ndarray, seen: np.ndarray | slice) -> ExactGp:
        kernel = self._prior.kernel(draw, self.inputs.shape[1])
        return ExactGp(kernel, self.inputs[seen], self.values[seen])

    def _leave_groups_out(self, process: ExactGp, fold: Fold) -> None:
        self._within[fold.number] = process.leave_one_out(self.rows.take(fold.train).groups)

    def _predict(self, process: ExactGp, samples: Samples) -> np.ndarray:
        return process.predict(self._inputs_of(samples), with_sd=not self.ground.has_classes)


class ClassProcess(Process):
    """Where place can explain the classes, it learns too little of the features to stand alone."""

    place = "needs labels near"


class FeatureProcess(Process):
    """The same without place."""

    label, place = "GP on features", "ignored"


def best_warp(
    warps: list[TargetWarp], ground: Ground, rows: Samples, values: np.ndarray
) -> TargetWarp:
    """Return the warp under which the process has the least leave-one-out CRPS."""
    if len(warps) == 1:
        return warps[0]
    # A group gives one row, or the rest of it would give that row's label away.
    most, random = min(ROWS_TO_WARP, max(rows.n_groups, LEAST_TO_WARP)), np.random.default_rng(0)
    chosen = thinned(np.arange(len(rows)), rows.groups, most, random)
    some, values = rows.take(chosen), values[chosen]
    features = _components(some, _principal_axes(some))
    inputs = np.hstack([features, place_columns(ground.points(some))])
    prior = KernelPrior.of(features.shape[1], has_place=True)

    def loss(warp: TargetWarp) -> float:
        warped = warp(values)[:, None]
        draw = most_probable(prior, [(inputs, warped)], most_steps=8)
        mean, sd = ExactGp(prior.kernel(draw, inputs.shape[1]), inputs, warped).leave_one_out().T
        return float(crps(warp.undo(normal_quantiles(mean, sd)).clip(min=0), values).mean())

    return warps[int(np.argmin(in_parallel(loss, warps)))]


def _principal_axes(samples: Samples) -> np.ndarray | None:
    """Return the leading axes of features that are too many to have a length each."""
    columns = _components(samples, None)
    if columns.shape[1] <= MOST_COMPONENTS:
        return None
    leading = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)[2]
    axes = np.zeros((columns.shape[1], MOST_COMPONENTS))
    axes[:, : len(leading)] = leading[:MOST_COMPONENTS].T
    return axes / np.sqrt((columns @ axes).var(axis=0).mean() or 1)


def _components(samples: Samples, axes: np.ndarray | None) -> np.ndarray:
    """Return the features that the kernel sees. One far value must not set a slope for all."""
    columns = SOFT_LIMIT * np.arcsinh(flattened(samples.features).astype(np.float64) / SOFT_LIMIT)
    return columns if axes is None else columns @ axes
