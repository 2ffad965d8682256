"""Scores of predictions against the truth."""

import numpy as np
from scipy.special import ndtr

from stargeo.inference.fitted import Z_95, Answer

Scores = dict[str, float | None]


def confusion(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Return counts with a row per true class and a column per predicted class."""
    pairs = truth.astype(np.int64) * n_classes + predicted
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def class_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return each class's scores. A class that is neither present nor predicted has NaN."""
    hits, support, claimed = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    unseen = np.where(support + claimed > 0, 0, np.nan)
    return {
        "f1": 2 * hits / np.maximum(support + claimed, 1) + unseen,
        "precision": hits / np.maximum(claimed, 1) + unseen,
        "recall": hits / np.maximum(support, 1) + unseen,
        "support": support,
    }


def classification_scores(counts: np.ndarray) -> Scores:
    """Return the means of F1, over the classes that are present or predicted, and accuracy."""
    scores = class_scores(counts)
    return {
        "f1_weighted": float(np.nansum(scores["f1"] * scores["support"]) / counts.sum()),
        "f1_macro": float(np.nanmean(scores["f1"])),
        "accuracy": float(np.trace(counts) / counts.sum()),
    }


def regression_scores(truth: np.ndarray, answer: Answer, true_mean: np.ndarray | None) -> Scores:
    """Return the errors, those of the intervals if any, and that of a known mean function."""
    error = truth - answer.prediction
    scores: Scores = {
        "rmse": float(np.sqrt(np.mean(error**2))),
        "mae": float(np.mean(np.abs(error))),
        "r2": float(1 - np.mean(error**2) / truth.var()) if np.ptp(truth) > 0 else None,
    }
    if answer.sd is not None:
        scores["coverage_95"] = float(np.mean(np.abs(error) <= Z_95 * answer.sd))
        scores["crps"] = float(np.mean(normal_crps(error, answer.sd)))
    if true_mean is not None:
        # The variance, because a field's average over one region passes for part of the mean.
        fitted_mean = answer.prediction if answer.mean is None else answer.mean
        scores["mean_error_variance"] = float(np.var(fitted_mean - true_mean))
    return scores


def normal_crps(error: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return the continuous ranked probability score of normal forecasts."""
    z = error / np.maximum(sd, 1e-100)
    density = np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)
    return error * (2 * ndtr(z) - 1) + sd * (2 * density - 1 / np.sqrt(np.pi))


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """Return how far two partitions agree: 1 if wholly, and about 0 by chance."""
    counts = confusion(first, second, int(max(first.max(), second.max())) + 1).astype(np.float64)
    both, rows, columns, total = (
        (tally * (tally - 1)).sum()
        for tally in (counts, counts.sum(1), counts.sum(0), counts.sum())
    )
    chance = rows * columns / max(total, 1)
    best = (rows + columns) / 2
    return 1.0 if best == chance else float((both - chance) / (best - chance))
