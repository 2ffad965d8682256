"""`model=linear`: ridge regression for values, and multinomial logistic regression for classes.

scikit-learn's versions cannot shrink towards a parent, nor keep a class that the rows lack.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from stargeo.core.compiled import one_blas_thread
from stargeo.core.errors import StargeoError
from stargeo.learners.interface import Lesson
from stargeo.learners.least_squares import MOST_FEATURES, PENALTIES, ridge_path
from stargeo.learners.objective import Objective
from stargeo.learners.tabular import Fitting, Tabular
from stargeo.likelihoods import Gaussian, Likelihood
from stargeo.training import History, TrainingSettings

LOGISTIC_PENALTIES = np.logspace(1, -7, 17)  # tried in this order, per training row
UNVALIDATED_PENALTY = 1.0  # of a logistic regression without validation rows
LEAST_PROGRESS = 1e-4  # as a share of the validation loss
TYPICAL_CURVATURE = 0.1  # of the cross-entropy. It only sets the scale of the optimiser's steps.


@dataclass
class Linear(Tabular):
    """A fit adds to the coefficients under a penalty, so a branch is shrunk towards its parent."""

    n_features: int
    n_steps: int
    likelihood: Likelihood

    def __post_init__(self) -> None:
        if (n_columns := self.n_features * self.n_steps) > MOST_FEATURES:
            raise StargeoError(
                f"model=linear takes at most {MOST_FEATURES:,} features, not {n_columns:,}: "
                "list fewer in dataset.features, or use model=trees"
            )
        self.coefficients = np.zeros((1 + n_columns, self.likelihood.n_outputs))  # intercept first

    @classmethod
    def fit(
        cls, lessons: Sequence[Lesson], settings: TrainingSettings, label: str
    ) -> list[History]:
        with one_blas_thread():
            return super().fit(lessons, settings, label)

    def outputs(self, columns: np.ndarray) -> np.ndarray:
        return _affine(columns, self.coefficients)

    def learn(self, fitting: Fitting) -> None:
        if not fitting.fine_tunes:
            self.coefficients = np.zeros_like(self.coefficients)
            self.coefficients[0] = self.likelihood.constant(fitting.train.target)
        elif fitting.val:
            self.check(fitting, 0)
        start = self.coefficients
        solve = self._ridge if isinstance(self.likelihood, Gaussian) else self._logistic
        self.coefficients = start + solve(fitting.train, fitting.val)
        if not self.check(fitting, 1):
            self.coefficients = start

    def state(self) -> dict[str, Any]:
        return {"coefficients": self.coefficients}

    def restore(self, state: dict[str, Any]) -> None:
        self.coefficients = state["coefficients"]

    def _ridge(self, train: Objective, val: Objective | None) -> np.ndarray:
        """Return the exact change, under the penalty that validates best or else by GCV."""
        sums = self._moments(train)
        spreads = np.linalg.eigvalsh(sums[1:-1, 1:-1] - np.outer(*[sums[0, 1:-1]] * 2) / sums[0, 0])
        spreads = spreads.clip(min=0)
        penalties = PENALTIES * (spreads.mean() or 1.0)
        changes = ridge_path(sums, penalties)
        weights = np.column_stack([-changes, np.ones(len(changes))])
        errors = (weights @ (self._moments(val) if val else sums) * weights).sum(axis=1)
        if val is None:
            n_fitted = 1 + (spreads / (spreads + penalties[:, None])).sum(axis=1)
            n_spare = len(train.target) - n_fitted
            # With less than one row to spare, the errors say nothing of those on new rows.
            errors = np.where(n_spare >= 1, errors / n_spare.clip(min=1) ** 2, np.inf)
        return changes[::-1][np.argmin(errors[::-1]), :, None]  # A tie goes to the larger penalty.

    def _moments(self, rows: Objective) -> np.ndarray:
        """Return Z'Z, where Z is a column of ones, the features and the residual, all whitened."""
        residuals = rows.target[:, None] - self.outputs(rows.columns)
        table = rows.whitened(np.hstack([np.ones_like(residuals), rows.columns, residuals]))
        return table.T @ table

    def _logistic(self, train: Objective, val: Objective | None) -> np.ndarray:
        """Return the change at the penalty below which the validation loss stops falling."""
        if val is None:
            return next(self._logistic_path(train, np.array([UNVALIDATED_PENALTY])))
        changes, losses = [], []
        for change in self._logistic_path(train, LOGISTIC_PENALTIES * len(train.target)):
            changes.append(change)
            losses.append(val.loss(_affine(val.columns, self.coefficients + change)))
            if len(losses) > 4 and min(losses[-2:]) >= (1 - LEAST_PROGRESS) * min(losses[:-2]):
                break
        return changes[np.argmin(losses)]

    def _logistic_path(self, train: Objective, penalties: np.ndarray) -> Iterator[np.ndarray]:
        """For each penalty, minimise the summed loss plus penalty * |change in slopes|^2 / 2."""
        n_rows, start = len(train.target), self.outputs(train.columns)
        # Along the principal axes, each scaled by its curvature, L-BFGS needs few steps.
        centre = train.columns.mean(axis=0, dtype=np.float64)
        centred = train.columns - centre
        spreads, axes = np.linalg.eigh(centred.T @ centred)
        design = np.column_stack([np.ones(n_rows), centred @ axes])
        curvatures = TYPICAL_CURVATURE * np.append(n_rows, spreads.clip(min=0))[:, None]

        def cost(
            flat: np.ndarray, scales: np.ndarray, shrinkage: np.ndarray
        ) -> tuple[float, np.ndarray]:
            change = flat.reshape(len(scales), -1) * scales
            outputs = start + design @ change
            gradient = design.T @ self.likelihood.gradient(outputs, train.target)
            loss = n_rows * train.loss(outputs) + np.sum(shrinkage * change**2) / 2
            return loss, ((gradient + shrinkage * change) * scales).ravel()

        change = np.zeros_like(self.coefficients)
        for penalty in penalties:
            # The intercepts' own small penalty keeps that of an absent class finite.
            shrinkage = np.append(0.01, np.full(len(axes), penalty))[:, None]
            scales = (curvatures + shrinkage) ** -0.5
            first, limits = (change / scales).ravel(), {"maxiter": 200, "gtol": 1e-2, "ftol": 1e-7}
            found = minimize(cost, first, (scales, shrinkage), "L-BFGS-B", True, options=limits)
            change = found.x.reshape(change.shape) * scales
            slopes = axes @ change[1:]
            yield np.vstack([change[0] - centre @ slopes, slopes])


def _affine(columns: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return coefficients[0] + columns @ coefficients[1:]
