"""What every family of targets provides."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor

from stargeo.training import CrossEntropy, SquaredError


class Likelihood(ABC):
    """`outputs` are (rows, n_outputs) on the scale of the link, and `target` is encoded."""

    n_outputs: int

    @abstractmethod
    def scaling(self, train: np.ndarray, val: np.ndarray) -> tuple[float, float]:
        """Return the offset and the scale under which the user's target is learnt."""

    @abstractmethod
    def encode(self, target: np.ndarray, offset: float, scale: float) -> np.ndarray:
        """Return the user's target as methods take it."""

    @abstractmethod
    def loss(self, target: np.ndarray) -> CrossEntropy | SquaredError:
        """Return the loss that a learner is trained under."""

    @abstractmethod
    def row_losses(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return each row's value of that loss."""

    @abstractmethod
    def torch_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the mean of that loss, for autograd."""

    @abstractmethod
    def dispersion(self, mean_loss: float) -> float:
        """Return what row losses of this mean are divided by, to be negative log-likelihoods."""

    @abstractmethod
    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        """Return the expected target: a value, or each class's probability."""

    @abstractmethod
    def gradient(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the slope of the negative log-likelihood by each output, at a dispersion of 1."""

    @abstractmethod
    def curvature(self, outputs: np.ndarray) -> np.ndarray:
        """Return its second derivative by each output."""

    @abstractmethod
    def constant(self, target: np.ndarray) -> np.ndarray:
        """Return the (n_outputs,) that fit best if every row must have the same."""

    @abstractmethod
    def beats_constant(self, outputs: np.ndarray, target: np.ndarray) -> bool:
        """Return whether the outputs fit better than any constant, by one of the usual scores."""

    def squared_errors(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return each row's squared distance from what was expected: for classes, Brier's score."""
        return (self.gradient(outputs, target) ** 2).sum(axis=1)
