"""Scores of predictions against the truth.

Each score is defined once, in `scores_of`, from sums over rows. Sums add up, so the same formula
scores a whole test set, one region, pooled folds and a bootstrap resample of spatial blocks.
"""

import numpy as np

from stargeo.inference.answer import Answer
from stargeo.inference.laws import INTERVAL, Law, Shares, ValueLaw

Scores = dict[str, float | None]
# By name: an array with a row for each block of rows, and for classes a column for each class.
Sums = dict[str, np.ndarray]
# By the name of its sum: the ends of each central interval whose coverage is scored.
INTERVALS = {"covered": INTERVAL, "covered_50": (0.25, 0.75)}
# Likewise, the scores that are a mean over the rows.
MEANS = {
    **{"covered": "coverage_95", "covered_50": "coverage_50", "crps": "crps"},
    **{"log_loss": "log_loss", "brier": "brier"},
}
LEAST_PROBABILITY = np.finfo(np.float64).eps  # as in scikit-learn, so that a log loss is finite


def class_sums(
    truth: np.ndarray, predicted: np.ndarray, n_classes: int, blocks: np.ndarray, n_blocks: int
) -> Sums:
    """Count each block's rows, and for each class those that are right, true and predicted."""
    cells = {
        "hits": (blocks * n_classes + truth)[truth == predicted],
        "support": blocks * n_classes + truth,
        "claimed": blocks * n_classes + predicted,
    }
    sums = {"rows": np.bincount(blocks, minlength=n_blocks)}
    for name, each in cells.items():
        counts = np.bincount(each, minlength=n_blocks * n_classes)
        sums[name] = counts.reshape(n_blocks, n_classes).astype(np.int32)
    return sums


def error_sums(
    truth: np.ndarray, answer: Answer, centre: float, blocks: np.ndarray, n_blocks: int
) -> Sums:
    """Sum each block's errors. The truth is summed about `centre`, to keep its squares precise."""
    error, centred = truth - answer.prediction, truth - centre
    terms = {"squared": error**2, "absolute": np.abs(error)}
    terms |= {"truth": centred, "truth_squared": centred**2}
    return _summed(terms, blocks, n_blocks)


def law_sums(truth: np.ndarray, law: Law | None, blocks: np.ndarray, n_blocks: int) -> Sums:
    """Sum each block's scores of the whole predictive distributions, if there are any."""
    if isinstance(law, ValueLaw):
        terms = {"crps": law.crps(truth)}
        for name, levels in INTERVALS.items():
            lower, upper = law.at(levels)
            terms[name] = (lower <= truth) & (truth <= upper)
    elif isinstance(law, Shares):
        right = law.of(truth).astype(np.float64)
        squared = np.einsum("ij,ij->i", law.table, law.table, dtype=np.float64) - 2 * right + 1
        terms = {
            "log_loss": -np.log(np.maximum(right, LEAST_PROBABILITY)),
            # Two classes have the same error, which is by custom counted once.
            "brier": squared / 2 if law.table.shape[1] == 2 else squared,
        }
    else:
        return {}
    return _summed(terms, blocks, n_blocks)


def scores_of(sums: Sums, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Return each score, for each row of weights on the blocks. NaN is a score with no value."""
    total = {name: weights @ values for name, values in sums.items()}
    n_rows, scores = total["rows"], {}
    with np.errstate(divide="ignore", invalid="ignore"):
        if "hits" in total:
            f1 = _f1(total)
            scores = {
                "f1_weighted": np.nansum(f1 * total["support"], axis=1) / n_rows,
                "f1_macro": np.nansum(f1, axis=1) / np.isfinite(f1).sum(axis=1),
                "accuracy": total["hits"].sum(axis=1) / n_rows,
            }
        if "squared" in total:
            spread = total["truth_squared"] - total["truth"] ** 2 / n_rows
            scores = {
                "rmse": np.sqrt(total["squared"] / n_rows),
                "mae": total["absolute"] / n_rows,
                "r2": np.where(spread > 0, 1 - total["squared"] / spread, np.nan),
            }
        return scores | {MEANS[name]: total[name] / n_rows for name in MEANS if name in total}


def as_one_set(sums: Sums) -> Scores:
    """Return the scores of all the blocks together."""
    scores = scores_of(sums, np.ones((1, len(sums["rows"]))))
    return {name: None if np.isnan(value) else float(value) for name, [value] in scores.items()}


def confusion(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Return counts with a row per true class and a column per predicted class."""
    pairs = truth.astype(np.int64) * n_classes + predicted
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def classification_scores(counts: np.ndarray) -> Scores:
    """Return the scores of a confusion matrix."""
    return as_one_set(_sums_of_confusion(counts))


def class_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return each class's scores. A class that is neither present nor predicted has NaN."""
    total = {name: values[0] for name, values in _sums_of_confusion(counts).items()}
    f1 = _f1(total)
    return {
        "f1": f1,
        "precision": np.where(np.isnan(f1), f1, total["hits"] / np.maximum(total["claimed"], 1)),
        "recall": np.where(np.isnan(f1), f1, total["hits"] / np.maximum(total["support"], 1)),
        "support": total["support"],
    }


def regression_scores(truth: np.ndarray, answer: Answer, true_mean: np.ndarray | None) -> Scores:
    """Return the errors, those of the answer's law if any, and that of a known mean function."""
    block = np.zeros(len(truth), np.intp)
    # About one of its own values, a constant truth has a spread of exactly 0, and so no R2.
    sums = error_sums(truth, answer, truth[0], block, 1)
    scores = as_one_set(sums | law_sums(truth, answer.law, block, 1))
    if true_mean is not None:
        # A field's average over the study area cannot be told from the mean function's level,
        # so this score is the variance of the error, which ignores a constant shift.
        fitted_mean = answer.get("mean", answer.prediction)
        scores["mean_error_variance"] = float(np.var(fitted_mean - true_mean))
    return scores


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """Return how far two partitions agree: 1 if wholly, and about 0 by chance."""
    from sklearn.metrics import adjusted_rand_score  # Slow to import, and only simulations ask.

    return float(adjusted_rand_score(first, second))


def _f1(total: Sums) -> np.ndarray:
    either = total["support"] + total["claimed"]
    return 2 * total["hits"] / np.where(either > 0, either, np.nan)


def _sums_of_confusion(counts: np.ndarray) -> Sums:
    total = {"rows": counts.sum(), "hits": np.diag(counts)}
    total |= {"support": counts.sum(axis=1), "claimed": counts.sum(axis=0)}
    return {name: np.array([values]) for name, values in total.items()}


def _summed(terms: dict[str, np.ndarray], blocks: np.ndarray, n_blocks: int) -> Sums:
    sums = {"rows": np.bincount(blocks, minlength=n_blocks)}
    return sums | {name: np.bincount(blocks, term, n_blocks) for name, term in terms.items()}
