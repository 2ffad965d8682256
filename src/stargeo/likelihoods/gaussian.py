"""Values with normal errors: the output is the mean, and the loss is the squared error."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from stargeo.likelihoods.interface import Likelihood
from stargeo.training import SquaredError

ROUNDING = 1e-9


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """target ~ Normal(output, variance), once standardised."""

    n_outputs = 1

    def scaling(self, train: np.ndarray, val: np.ndarray) -> tuple[float, float]:
        if np.ptp(train) > 0:
            return float(train.mean()), float(train.std())
        # A constant has no scale. A tiny one keeps whatever a method adds to it out of sight.
        constant = float(train[0])
        return constant, float(np.abs(val - constant).max()) or 1e-9 * (abs(constant) or 1.0)

    def encode(self, target: np.ndarray, offset: float, scale: float) -> np.ndarray:
        return ((target - offset) / scale).astype(np.float32)

    def loss(self, target: np.ndarray) -> SquaredError:
        return SquaredError(target)

    def row_losses(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        return (outputs[:, 0] - target) ** 2

    def torch_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(outputs.view(-1), target)

    def dispersion(self, mean_loss: float) -> float:
        return 2 * mean_loss + 1e-12

    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def gradient(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        return outputs - target[:, None]

    def curvature(self, outputs: np.ndarray) -> np.ndarray:
        return np.ones_like(outputs)

    def constant(self, target: np.ndarray) -> np.ndarray:
        return np.array([target.mean(dtype=np.float64)])

    def beats_constant(self, outputs: np.ndarray, target: np.ndarray) -> bool:
        if np.ptp(target) == 0:
            return True  # A constant is then the right answer.
        # Some methods minimise the absolute error, whose best constant is the median.
        errors, target = outputs[:, 0].astype(float) - target, target.astype(float)
        ours = np.array([np.mean(errors**2), np.mean(np.abs(errors))])
        bars = np.array([target.var(), np.mean(np.abs(target - np.median(target)))])
        return bool((ours < (1 - ROUNDING) * bars).any())
