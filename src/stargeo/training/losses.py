"""What a network is trained to minimise. Each loss holds its arrays, with an entry per row."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import entr


@dataclass(frozen=True)
class CrossEntropy:
    """-log softmax(output)[label]."""

    labels: np.ndarray  # (rows,) int64


@dataclass(frozen=True)
class SquaredError:
    """(output - target)^2."""

    target: np.ndarray  # (rows,) float32


@dataclass(frozen=True)
class Gls:
    """NN-GLS: (sum_j weights[i, j] * (target - output)[neighbours[i, j]])^2.

    Row i of the two arrays is row i of the NNGP's sparse Cholesky factor. Its first entry is
    the point itself, and unused entries have weight 0.
    """

    target: np.ndarray  # (rows,) float32
    neighbours: np.ndarray  # (rows, 1 + m) int32
    weights: np.ndarray  # (rows, 1 + m) float32


@dataclass(frozen=True)
class Mixture:
    """STAR's Eq. 10: the network's outputs weight frozen branches, and `loss` scores their sum."""

    branches: np.ndarray  # (rows, branches, outputs) float32
    loss: CrossEntropy | SquaredError


Loss = CrossEntropy | SquaredError | Gls | Mixture


def cross_entropies(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's `CrossEntropy`."""
    tensors = torch.from_numpy(logits), torch.from_numpy(labels.astype(np.int64))
    return torch.nn.functional.cross_entropy(*tensors, reduction="none").numpy()


def constant_loss(loss: Loss, rows: np.ndarray) -> float:
    """Return the rows' mean loss under the best constant, or infinity if that sets no bar."""
    if isinstance(loss, CrossEntropy):
        return float(entr(np.bincount(loss.labels[rows]) / len(rows)).sum()) or math.inf
    if isinstance(loss, SquaredError):
        return float(loss.target[rows].var(dtype=np.float64)) or math.inf
    return math.inf
