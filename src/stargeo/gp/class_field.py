"""A spatial field on a classifier's logits.

    logit_c += sum over reaches r of a_r log(1 + observed_rc / k) - b_r log(1 + expected_rc / k)

With a = b, a term is the log ratio of observed to expected labels, shrunk towards 0. Validation
rows set the weights. Far from any label every count is 0, and so is the field.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax

from stargeo.core.compiled import in_parallel
from stargeo.core.ties import snapped
from stargeo.core.warp import Warp
from stargeo.gp.label_tallies import N_TALLIES, Labelled, typical_gaps

MOST_FITTING_VALUES = 500_000  # rows x classes
N_COMPONENTS = 12
CHUNK = 2048
RIDGE = 2.0


@dataclass(frozen=True)
class FieldRows:
    """What the field needs to know of some rows."""

    points: np.ndarray  # planar
    features: np.ndarray
    logits: np.ndarray
    labels: np.ndarray  # not read when predicting

    def take(self, rows: np.ndarray | slice) -> "FieldRows":
        """Return the chosen rows."""
        return FieldRows(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class ClassField:
    """Labelled rows, and how much to make of their tallies."""

    extent: float
    axes: np.ndarray  # from flattened features to `components`
    labelled: Labelled
    weights: np.ndarray
    warp: Warp

    @classmethod
    def around(cls, train: FieldRows) -> Self:
        """Return a field on the training rows, whose weights are yet to fit."""
        sample = train.features[:: len(train.labels) // 20_000 + 1]
        sample = sample.reshape(len(sample), -1).astype(np.float64)
        axes = np.linalg.eigh(sample.T @ sample)[1][:, -N_COMPONENTS:].astype(np.float32)
        warp = Warp.over(train.points).centred_on(train.points)
        extent = 2 * float(np.abs(warp(train.points)).max()) or 1.0
        points, components = _placed(train, warp, extent, axes)
        labelled = Labelled(
            points, *_remembered(train, components), *typical_gaps(points, components)
        )
        return cls(extent, axes, labelled, np.zeros(N_TALLIES, np.float32), warp)

    def fit(self, val: FieldRows, folds: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the field with its weights, and each row's logits under the other fold's ones."""
        tallies = np.concatenate(in_parallel(self.tallies, _chunks(val)))
        logits, weights = val.logits.copy(), self.weights
        for held in (folds, ~folds):
            weights = fit_weights(tallies[~held], val.logits[~held], val.labels[~held], weights)
            logits[held] += np.einsum("rtc,t->rc", tallies[held], weights)
        return replace(self, weights=fit_weights(tallies, val.logits, val.labels, weights)), logits

    def including(self, rows: FieldRows) -> Self:
        """Return the field with more labelled rows to draw on."""
        points, components = _placed(rows, self.warp, self.extent, self.axes)
        old = self.labelled
        pairs = zip(
            (old.points, old.components, old.labels, old.expected),
            (points, *_remembered(rows, components)),
            strict=True,
        )
        points, components, labels, expected = map(np.concatenate, pairs)
        labelled = Labelled(points, components, labels, expected, old.gap, old.contrast)
        return replace(self, labelled=labelled)

    def logits(self, rows: FieldRows) -> np.ndarray:
        """Return the rows' logits with the field added."""

        def field(chunk: FieldRows) -> np.ndarray:
            return np.einsum("rtc,t->rc", self.tallies(chunk), self.weights)

        return rows.logits + np.concatenate(in_parallel(field, _chunks(rows)))

    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Undo `state`."""
        labelled, warp = Labelled(**state["labelled"]), Warp(**state["warp"])
        return cls(state["extent"], state["axes"], labelled, state["weights"], warp)

    def tallies(self, rows: FieldRows) -> np.ndarray:
        """Return (rows, tallies, classes): the terms that the weights multiply."""
        return self.labelled.tallies(*_placed(rows, self.warp, self.extent, self.axes))


def fit_weights(
    tallies: np.ndarray,
    logits: np.ndarray,
    labels: np.ndarray,
    start: np.ndarray,
    ridge: float = RIDGE,
) -> np.ndarray:
    """Minimise the cross-entropy plus a ridge, which is convex, by damped Newton steps."""

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        moved = logits + np.einsum("rtc,t->rc", tallies, weights.astype(np.float32))
        own = log_softmax(moved, axis=1)[np.arange(len(labels)), labels]
        loss = -own.sum(dtype=np.float64) + ridge / 2 * weights @ weights
        return loss, moved

    weights = start.astype(np.float64)
    loss, moved = objective(weights)
    for _ in range(30):
        shares = softmax(moved, axis=1)
        centred = tallies - np.einsum("rtc,rc->rt", tallies, shares)[:, :, None]
        slope = ridge * weights - centred[np.arange(len(labels)), :, labels].sum(0, np.float64)
        spread = (centred * np.sqrt(shares)[:, None]).transpose(1, 0, 2).reshape(len(start), -1)
        step = np.linalg.solve(spread @ spread.T + ridge * np.eye(len(start)), slope)
        if slope @ step < 1e-4 * max(loss, 1):
            break
        while (trial := objective(weights - step))[0] > loss and np.abs(step).max() > 1e-6:
            step /= 2
        weights, (loss, moved) = weights - step, trial
    return weights.astype(np.float32)


def _placed(
    rows: FieldRows, warp: Warp, extent: float, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    points = np.zeros((len(rows.points), 3))
    points[:, :2] = snapped(warp(rows.points) / extent)
    return points, rows.features.reshape(len(points), len(axes)) @ axes


def _remembered(
    rows: FieldRows, components: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return what is kept of labelled rows, in half precision, as they make up the saved model."""
    expected = softmax(rows.logits, axis=1).astype(np.float16)
    return components.clip(-6e4, 6e4).astype(np.float16), rows.labels.astype(np.int16), expected


def _chunks(rows: FieldRows) -> list[FieldRows]:
    return [rows.take(slice(start, start + CHUNK)) for start in range(0, len(rows.points), CHUNK)]
