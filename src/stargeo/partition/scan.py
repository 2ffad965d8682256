"""The paper's scans for the set of cells whose errors are unusually large (section III-C)."""

import numpy as np

from stargeo.core.graphs import connected_parts


def poisson_score(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Eq. 2 for totals by class, on the last axis: sum of C log q + B (1 - q)."""
    rates = _rates(observed, expected)
    return (observed * np.log(rates) + expected * (1 - rates)).sum(axis=-1)


def poisson_scan(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Algorithm 1. Given (cells, classes) of errors and of samples, return a mask of cells.

    The ascent can stop at a local peak. So besides the paper's start it also runs from each
    class's own best subset, and the highest score wins.
    """
    expected = counts * errors.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    erring = errors.sum(axis=0) > 0  # A class without samples or errors tells nothing.
    errors, expected = errors[:, erring], expected[:, erring]
    if len(errors) < 2 or not erring.any():
        return np.zeros(len(errors), bool)
    ratios = np.divide(errors, expected, out=np.full(errors.shape, np.nan), where=expected > 0)
    top = ratios >= np.nanmedian(ratios, axis=0)
    starts = [_rates((errors * top).sum(axis=0), (expected * top).sum(axis=0))]
    for column, ratio in enumerate(np.nan_to_num(ratios).T):
        subset = _best_prefix(ratio, errors[:, [column]], expected[:, [column]])
        starts.append(_rates(errors[subset].sum(axis=0), expected[subset].sum(axis=0)))
    peaks = [_ascend(rates, errors, expected) for rates in starts]
    return max(peaks, key=lambda s: float(poisson_score(errors[s].sum(0), expected[s].sum(0))))


def normal_scan(mean_errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Eq. 8, with cells weighted by their samples: return a mask of the high-error cells."""
    return best_cut(mean_errors, mean_errors * counts, counts)


def best_cut(
    priority: np.ndarray, totals: np.ndarray, counts: np.ndarray, least: int = 1
) -> np.ndarray:
    """Cut the sorted cells where the variance between two groups of `least` rows or more peaks."""
    order = np.argsort(-priority, kind="stable")
    n, total = counts.sum(), totals.sum()
    above, sums = np.cumsum(counts[order])[:-1], np.cumsum(totals[order])[:-1]
    between = (sums - above * total / n) ** 2 / np.maximum(above * (n - above), 1)
    between[np.minimum(above, n - above) < least] = -1
    return _first(order, int(between.argmax()) + 1 if len(between) else 0)


def absorb_islands(side: np.ndarray, touching: np.ndarray, least: int) -> np.ndarray:
    """Swap connected groups of fewer than `least` cells: first the subset's, then the rest's."""
    side = side.copy()
    for value in (True, False):
        ends = side[touching]
        group = connected_groups(side, touching)
        # A group with no neighbour on the other side has nothing to join.
        bordering = np.isin(group, group[touching[ends[:, 0] != ends[:, 1]]])
        side[(side == value) & bordering & (np.bincount(group)[group] < least)] = not value
    return side


def connected_groups(values: np.ndarray, touching: np.ndarray) -> np.ndarray:
    """Number the patches of touching cells that have one value, and return each cell's."""
    first, second = touching.T
    alike = values[first] == values[second]
    return connected_parts(first[alike], second[alike], len(values))


def _ascend(rates: np.ndarray, errors: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Alternate between the subset and its rates for as long as the score rises."""
    best, best_score = np.zeros(len(errors), bool), -np.inf
    while True:
        priority = errors @ np.log(rates) + expected @ (1 - rates)  # Eq. 6
        subset = _best_prefix(priority, errors, expected)
        totals = errors[subset].sum(axis=0), expected[subset].sum(axis=0)
        if (score := float(poisson_score(*totals))) <= best_score:
            return best
        best, best_score, rates = subset, score, _rates(*totals)


def _best_prefix(priority: np.ndarray, errors: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Linear-time subset scanning (Eq. 5): the best subset is a run of the top cells."""
    order = np.argsort(-priority, kind="stable")
    scores = poisson_score(np.cumsum(errors[order], axis=0), np.cumsum(expected[order], axis=0))
    return _first(order, int(scores[:-1].argmax()) + 1)


def _rates(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return q, held at 1 or more: a class with fewer errors than expected adds nothing."""
    return np.maximum(observed / np.maximum(expected, 1e-12), 1.0)


def _first(order: np.ndarray, count: int) -> np.ndarray:
    mask = np.zeros(len(order), bool)
    mask[order[:count]] = True
    return mask
