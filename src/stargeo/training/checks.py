"""What the kernels take on trust. A failure is the caller's mistake, so it is a ValueError."""

import math
from typing import cast

import numpy as np

from stargeo.training.jobs import Examples
from stargeo.training.losses import CrossEntropy, Gls, Mixture, SquaredError


def check_indices(indices: np.ndarray, count: int, what: str) -> None:
    """Require whole numbers in range(count)."""
    if indices.size and not (
        indices.dtype.kind in "iu" and indices.min() >= 0 and indices.max() < count
    ):
        raise ValueError(f"{what} must be whole numbers from 0 to {count - 1}")


def check_loss(loss: object) -> None:
    """Require one of the losses that the engines know."""
    is_mixture = type(loss) is Mixture
    inner = cast(Mixture, loss).loss if is_mixture else loss
    if type(inner) not in (CrossEntropy, SquaredError, *([] if is_mixture else [Gls])):
        raise ValueError(f"no engine can train under the loss {type(inner).__name__}")


def check_examples(
    examples: Examples, input_shape: tuple[int, ...], output_shape: tuple[int, ...]
) -> None:
    """Require that the examples agree with each other and with the shapes of a network's ends."""
    n_rows, loss, n_scores = len(examples.features), examples.loss, math.prod(output_shape)
    _check_shape(examples.features, (n_rows, *input_shape), "features")
    check_indices(examples.rows, n_rows, "rows")
    if isinstance(loss, Mixture):
        _, n_branches, n_scores = loss.branches.shape
        _check_shape(loss.branches, (n_rows, n_branches, n_scores), "branches")
        if (n_branches * n_scores,) != output_shape:
            raise ValueError(f"outputs of shape {output_shape} cannot weight these branches")
        loss = loss.loss
    if isinstance(loss, CrossEntropy):
        _check_shape(loss.labels, (n_rows,), "labels")
        check_indices(loss.labels[examples.rows], n_scores, "labels")
        return
    _check_shape(loss.target, (n_rows,), "the target")
    if n_scores != 1:
        raise ValueError(f"a regression needs one output, not {n_scores}")
    if isinstance(loss, Gls):
        _check_shape(loss.neighbours, (n_rows, max(loss.weights.shape[-1], 1)), "neighbours")
        _check_shape(loss.weights, loss.neighbours.shape, "weights")
        check_indices(loss.neighbours[examples.rows], n_rows, "neighbours")


def _check_shape(array: np.ndarray, shape: tuple[int, ...], what: str) -> None:
    if array.shape != shape:
        raise ValueError(f"{what} should have shape {shape}, not {array.shape}")
