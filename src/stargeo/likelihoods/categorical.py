"""Classes: the outputs are logits, and the loss is the cross-entropy."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, softmax
from torch import Tensor
from torch.nn import functional

from stargeo.likelihoods.interface import Likelihood
from stargeo.training import CrossEntropy
from stargeo.training.losses import cross_entropies

ROUNDING = 1e-9
UNSEEN = 1e-3  # of a row, that a class without any is given, so that its logit is finite


@dataclass(frozen=True)
class Categorical(Likelihood):
    """P(class c) = softmax(outputs)[c]."""

    n_outputs: int

    def scaling(self, train: np.ndarray, val: np.ndarray) -> tuple[float, float]:
        return 0.0, 1.0

    def encode(self, target: np.ndarray, offset: float, scale: float) -> np.ndarray:
        return target.astype(np.int64)

    def loss(self, target: np.ndarray) -> CrossEntropy:
        return CrossEntropy(target)

    def row_losses(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        return cross_entropies(outputs, target)

    def torch_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, target)

    def dispersion(self, mean_loss: float) -> float:
        return 1.0

    def inverse_link(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=1)

    def gradient(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        shares = self.inverse_link(outputs)
        shares[np.arange(len(target)), target] -= 1
        return shares

    def curvature(self, outputs: np.ndarray) -> np.ndarray:
        shares = self.inverse_link(outputs)
        return shares * (1 - shares)

    def constant(self, target: np.ndarray) -> np.ndarray:
        counts = np.bincount(target, minlength=self.n_outputs)
        return np.log(np.maximum(counts, UNSEEN) / len(target))

    def beats_constant(self, outputs: np.ndarray, target: np.ndarray) -> bool:
        shares = np.bincount(target) / len(target)
        loss = self.row_losses(outputs.astype(float), target).mean()
        if loss < (1 - ROUNDING) * entr(shares).sum():
            return True
        # A few confident mistakes can spoil the loss of a good map. Luck must not pass for one.
        luck = 3 * np.sqrt(shares.max() * (1 - shares.max()) / len(target))
        return bool(np.mean(outputs.argmax(axis=1) == target) > shares.max() + luck)
