"""Finding where the errors differ in direction, which the size of the errors cannot show.

A row's score is its residual times its whitened features: the gradient of a linear layer added
to the network. With one mapping for the whole area, scores sum to about zero everywhere. With
several, they lean one way here and another way there.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from stargeo.core.blocks import halvings

MOST_SCORES = 192  # columns of a row's score
MOST_RESIDUALS = 16
N_BENDS = 24
ROWS_TO_WHITEN = 8000


@dataclass(frozen=True)
class Pattern:
    """The direction in which the scores vary most across the map."""

    strength: float  # about standard normal when there is no pattern
    values: np.ndarray  # each row's score along that direction
    n_blocks: int  # the scale at which it shows best


def strongest_pattern(
    features: np.ndarray, residuals: np.ndarray, points: np.ndarray, random: np.random.Generator
) -> Pattern:
    """Try several scales, and straight and bent features, each judged on rows it did not see."""
    depth = int(np.clip(np.log2(len(points) / 12), 2, 10))
    finest, half = halvings(points, depth), random.permutation(len(points)) % 2
    summing = csr_array(
        (np.ones(len(half), np.float32), ((half << depth) + finest, np.arange(len(half)))),
        shape=(2 << depth, len(half)),
    )
    best = Pattern(-np.inf, np.zeros(len(points)), 1)
    for scores in _score_sets(features, residuals, random):
        # Whitening the sums is the same as summing whitened scores, and far less work.
        whitening = _whitening(scores, MOST_SCORES)
        if not whitening.shape[1]:
            continue
        sums = ((summing @ scores) @ whitening).astype(np.float64)
        for level in range(depth, 1, -2):
            first, second = sums.reshape(2, 1 << level, -1, sums.shape[1]).sum(axis=2)
            strength = (_agreement(first, second) + _agreement(second, first)) / 2
            strength /= np.sqrt(len(points) / (2 << level))
            if strength > best.strength:
                direction = _leading_direction(first + second).astype(np.float32)
                best = Pattern(float(strength), scores @ (whitening @ direction), 1 << level)
    return best


def _score_sets(
    features: np.ndarray, residuals: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    """Return centred scores: of the residuals alone, with the features, and with bends of them."""
    residuals = _whitened(residuals, MOST_RESIDUALS)
    room = max(min(MOST_SCORES, len(features) // 8) // max(residuals.shape[1], 1) - 1, 2)
    straight = _whitened(features.reshape(len(features), -1), room)
    ones = np.ones((len(features), 1), np.float32)
    bases = [ones, np.hstack([ones, straight])]
    if straight.shape[1] and (n_bends := min(N_BENDS, room - straight.shape[1])) > 0:
        # Random ReLUs catch mappings, such as x^2 against -x^2, that have the same linear part.
        weights = random.normal(0, straight.shape[1] ** -0.5, (straight.shape[1], n_bends))
        bends = np.maximum(straight @ weights + random.uniform(-1, 1, n_bends), 0)
        bases.append(np.hstack([bases[1], bends.astype(np.float32)]))
    return [_bounded_products(residuals, basis) for basis in bases]


def _bounded_products(residuals: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Cut the longest fifth of the scores short, or a few outliers would set the direction."""
    lengths = np.linalg.norm(residuals, axis=1) * np.linalg.norm(basis, axis=1)
    residuals = residuals / np.maximum(lengths / (np.quantile(lengths, 0.8) or 1), 1)[:, None]
    return _centred((residuals[:, :, None] * basis[:, None]).reshape(len(basis), -1))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0)


def _whitened(values: np.ndarray, most: int) -> np.ndarray:
    """Return at most `most` leading principal components, with unit variance."""
    centred = _centred(values)
    return centred @ _whitening(centred, most)


def _whitening(centred: np.ndarray, most: int) -> np.ndarray:
    sample = centred[:: len(centred) // ROWS_TO_WHITEN + 1]
    variances, axes = np.linalg.eigh((sample.T @ sample).astype(np.float64) / len(sample))
    kept = np.flatnonzero(variances > 1e-4 * variances.max(initial=1e-8))[-most:]
    return (_signed(axes[:, kept]) / np.sqrt(variances[kept])).astype(np.float32)


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Return how far one half's block sums follow the leading pattern of the other's."""
    direction = _leading_direction(first)
    pattern = first @ direction
    return float(pattern @ (second @ direction) / (np.linalg.norm(pattern) or 1))


def _leading_direction(sums: np.ndarray) -> np.ndarray:
    """Return the leading right singular vector, by way of the smaller Gram matrix."""
    if sums.shape[0] >= sums.shape[1]:
        return _signed(np.linalg.eigh(sums.T @ sums)[1][:, -1:])[:, 0]
    direction = sums.T @ np.linalg.eigh(sums @ sums.T)[1][:, -1:]
    return _signed(direction / (np.linalg.norm(direction) or 1))[:, 0]


def _signed(axes: np.ndarray) -> np.ndarray:
    """Fix the sign that an eigenvector solver leaves to chance."""
    return axes * np.where(axes.max(axis=0, initial=0) >= -axes.min(axis=0, initial=0), 1, -1)
