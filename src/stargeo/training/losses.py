"""What a network is trained to minimise. Each loss holds its arrays, with an entry per row."""

from dataclasses import dataclass

import numpy as np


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
