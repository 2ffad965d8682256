"""Coding a column of very many categories by each one's effect on the target.

An indicator for each of 900 categories would take 900 numbers a row. The effect takes one, or one
for each class, and a few more hold its slopes. A training row is coded by effects that were found
without it, or its group.
"""

import numpy as np
from scipy import sparse

FOLDS = 5
SWEEPS = 6
MOST_COLUMNS = 32
MOST_SLOPES = 8


def responses(target: np.ndarray) -> np.ndarray:
    """Return the columns to explain: the value, or an indicator for each class."""
    if target.dtype.kind == "f":
        return target[:, None]
    n_classes = int(target.max()) + 1
    if n_classes > MOST_COLUMNS:  # Random directions keep the classes apart in fewer columns.
        return np.random.default_rng(0).normal(size=(n_classes, MOST_COLUMNS))[target]
    return np.eye(n_classes)[:, int(n_classes == 2) :][target]


def category_effects(
    codes: list[np.ndarray], others: np.ndarray, wanted: np.ndarray, groups: np.ndarray | None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return each column's (categories, columns) effects, and the rows' held-out codings.

    `codes` number each column's categories from 0, with -1 where empty. `others` are the remaining
    features, standardised, whose linear part is taken out so that it adds no noise.
    """
    members = [
        sparse.eye_array(column.max() + 2, column.max() + 1, format="csr")[column]
        for column in codes
    ]
    groups = np.arange(len(wanted)) if groups is None else groups
    fold = (np.random.default_rng(0).permutation(groups.max() + 1) % FOLDS)[groups]
    overall = _backfit(members, others, wanted, np.ones(len(wanted), bool))
    held_out = [np.zeros((len(wanted), effect.shape[1])) for effect in overall]
    for left_out in (fold == index for index in range(FOLDS)):
        if left_out.any() and not left_out.all():
            effects = _backfit(members, others, wanted, ~left_out)
            for coding, member, effect in zip(held_out, members, effects, strict=True):
                coding[left_out] = member[left_out] @ effect
    return overall, held_out


def _backfit(
    members: list[sparse.csr_array], others: np.ndarray, wanted: np.ndarray, rows: np.ndarray
) -> list[np.ndarray]:
    """Fit the linear part and each column's shrunken means in turn, to what the rest leave."""
    members, others = [member[rows] for member in members], others[rows]
    others -= others.mean(axis=0)
    inverse = np.linalg.pinv((others.T @ others).astype(np.float64), 1e-5, hermitian=True)
    residual = wanted[rows] - wanted[rows].mean(axis=0)
    effects = [np.zeros((member.shape[1], wanted.shape[1])) for member in members]
    for _ in range(SWEEPS):
        residual -= others @ (inverse @ (others.T @ residual.astype(np.float32))).astype(np.float32)
        for member, effect in zip(members, effects, strict=True):
            residual += member @ effect
            effect[:] = _shrunken_means(member, residual)
            residual -= member @ effect
    if wanted.shape[1] > 1:
        return effects
    # A category can also change how the target follows a feature. Numbers come first in `others`.
    products = residual * others[:, :MOST_SLOPES]
    slopes = [_shrunken_means(member, products) for member in members]
    return [np.hstack(pair) for pair in zip(effects, slopes, strict=True)]


def _shrunken_means(member: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Return random effects, with the variances within and between categories from moments."""
    counts, sums = member.sum(axis=0)[:, None], member.T @ values
    total = (values**2).mean(axis=0)
    within = (member.T @ values**2 - sums**2 / np.maximum(counts, 1)).sum(axis=0)
    within /= max(counts.sum() - np.count_nonzero(counts), 1)
    between = np.maximum(total - within, total / 1000)
    return sums * between / np.maximum(counts * between + within, 1e-300)
