"""Universal kriging as the textbooks have it, in dense algebra. It is one of the league's peers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm

from scripts.benchmark.league_jobs import LEVELS


@dataclass(frozen=True)
class Rows:
    """What the peers learn from, or predict for."""

    sites: np.ndarray
    design: np.ndarray  # a column of ones, then the standardised features

    @property
    def columns(self) -> np.ndarray:
        """The features and the coordinates, as a forest takes them."""
        return np.column_stack([self.design[:, 1:], self.sites])

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.sites[rows], self.design[rows])


class Kriging:
    """A linear mean by GLS, given the logs of an exponential's range and of its relative nugget."""

    def __init__(self, known: Rows, values: np.ndarray, logs: np.ndarray) -> None:
        self.known, (self.range, self.nugget) = known, np.exp(logs)
        n_rows, n_columns = known.design.shape
        matrix = self._correlation(known) + self.nugget * np.eye(n_rows)
        self.factor = cho_factor(matrix, lower=True)
        self.solved = cho_solve(self.factor, known.design)
        self.information = known.design.T @ self.solved + 1e-8 * np.eye(n_columns)
        self.slopes = np.linalg.solve(self.information, self.solved.T @ values)
        residuals = values - known.design @ self.slopes
        self.weights, self.freedom = cho_solve(self.factor, residuals), n_rows - n_columns
        self.variance = residuals @ self.weights / self.freedom

    @classmethod
    def by_reml(cls, known: Rows, values: np.ndarray) -> Self:
        """Return the model of the highest restricted likelihood."""
        extent = np.log(cdist(known.sites, known.sites).max())
        found = minimize(
            lambda logs: cls(known, values, logs).deviance(),
            [extent - 2.5, -1],
            method="L-BFGS-B",
            bounds=[(extent - 7, extent + 1), (-9, 4)],
        )
        return cls(known, values, found.x)

    def deviance(self) -> float:
        """Return -2 times the restricted log likelihood, up to a constant."""
        fit = self.freedom * np.log(self.variance) + 2 * np.log(np.diag(self.factor[0])).sum()
        return fit + np.linalg.slogdet(self.information)[1]

    def quantiles(self, new: Rows) -> np.ndarray:
        """Return (rows, `LEVELS`). Their spread includes the error of the slopes."""
        near = self._correlation(new)
        explained = np.sum(near * cho_solve(self.factor, near.T).T, axis=1)
        unmatched = new.design - near @ self.solved
        doubt = np.sum(unmatched * np.linalg.solve(self.information, unmatched.T).T, axis=1)
        sd = np.sqrt(self.variance * (1 + self.nugget - explained + doubt))
        mean = new.design @ self.slopes + near @ self.weights
        return mean[:, None] + sd[:, None] * norm.ppf(LEVELS)

    def _correlation(self, rows: Rows) -> np.ndarray:
        return np.exp(-cdist(rows.sites, self.known.sites) / self.range)
