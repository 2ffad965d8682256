"""The area under the ROC curve. It ranks rows, and so is the one score that sums cannot give."""

import numpy as np

MOST_PROBABILITIES = 1_000_000  # that are kept of a scene, for each stage
FEWEST_OF_A_CLASS = 10


def sampling_chances(truth: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the chance of being sampled for a row of each class. Rare classes are kept whole."""
    if len(truth) * n_classes <= MOST_PROBABILITIES:
        return np.ones(n_classes)
    wanted = max(MOST_PROBABILITIES / n_classes**2, FEWEST_OF_A_CLASS)
    return wanted / np.maximum(np.bincount(truth, minlength=n_classes), wanted)


def macro_auc(truth: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> float | None:
    """Return the mean AUC of each class that is present against the rest, or None for one class.

    `shares` is (rows, classes). Of two classes, only the second is scored, as is usual.
    """
    present = np.unique(truth)
    known = present[present < shares.shape[1]]
    if len(present) < 2 or not len(known):
        return None
    scored = known[-1:] if shares.shape[1] == 2 == len(present) else known
    return float(np.mean([_auc(truth == index, shares[:, index], weights) for index in scored]))


def _auc(is_member: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> float:
    """Return the chance that a member has a higher share than another row. A tie counts half."""
    ranks = np.unique(shares, return_inverse=True)[1]
    members, others = (np.bincount(ranks, weights * rows) for rows in (is_member, ~is_member))
    return (members * (others.cumsum() - others / 2)).sum() / (members.sum() * others.sum())
