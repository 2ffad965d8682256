"""A lesson's loss as a function of the outputs, for learners that are not networks."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array

from stargeo.likelihoods import Likelihood
from stargeo.training import CrossEntropy, Examples, Gls, SquaredError


def flattened(features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """Return (rows, columns), with the steps of a series side by side."""
    chosen = features if rows is None else features[rows]
    return chosen.reshape(len(chosen), int(np.prod(chosen.shape[1:])))


class Objective(ABC):
    """`columns`, `target` and all outputs have an entry for each row that the loss reads."""

    columns: np.ndarray
    target: np.ndarray

    @abstractmethod
    def loss(self, outputs: np.ndarray) -> float:
        """Return the mean loss."""

    @abstractmethod
    def derivatives(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the Hessian's diagonal, up to one factor for both."""

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """Return (rows, any) values as a least squares problem with independent errors has them."""
        return values


class Independent(Objective):
    """The likelihood's loss, which each row has to itself."""

    def __init__(self, columns: np.ndarray, target: np.ndarray, likelihood: Likelihood) -> None:
        self.columns, self.target, self.likelihood = columns, target, likelihood

    def loss(self, outputs: np.ndarray) -> float:
        return float(self.likelihood.row_losses(outputs, self.target).mean(dtype=np.float64))

    def derivatives(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.likelihood.gradient(outputs, self.target), self.likelihood.curvature(outputs)


class Correlated(Objective):
    """The GLS loss |V (target - outputs)|^2, which also reads each row's neighbours."""

    def __init__(self, features: np.ndarray, gls: Gls, rows: np.ndarray) -> None:
        weights = gls.weights[rows].astype(np.float64)
        own, entry = np.nonzero(weights)
        read, column = np.unique(gls.neighbours[rows[own], entry], return_inverse=True)
        self.columns, self.target = flattened(features, read), gls.target[read]
        self._factor = csr_array((weights[own, entry], (own, column)), (len(rows), len(read)))
        precisions = self._factor.power(2).sum(axis=0)[:, None]
        # With a mean curvature of 1, a penalty weighs as much as it does under the squared error.
        self._curvature = precisions / precisions.mean()
        self._transpose = csr_array(self._factor.T / precisions.mean())

    def loss(self, outputs: np.ndarray) -> float:
        return float(np.mean(self.whitened(outputs - self.target[:, None]) ** 2))

    def derivatives(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._transpose @ self.whitened(outputs - self.target[:, None]), self._curvature

    def whitened(self, values: np.ndarray) -> np.ndarray:
        return self._factor @ values


def objective_of(examples: Examples, likelihood: Likelihood) -> Objective:
    """Return the loss of some examples. Refuse a kind of loss that is not known here."""
    features, rows = examples.features, examples.rows
    match examples.loss:
        case CrossEntropy(target) | SquaredError(target):
            return Independent(flattened(features, rows), target[rows], likelihood)
        case Gls() as gls:
            return Correlated(features, gls, rows)
    raise TypeError(f"only a network can learn under a {type(examples.loss).__name__} loss")
