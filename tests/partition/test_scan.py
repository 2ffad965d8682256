from itertools import product

import numpy as np
import pytest
from scipy.stats import norm, poisson

from stargeo.core.space import Space
from stargeo.partition.cells import Grid
from stargeo.partition.scan import absorb_islands, normal_scan, poisson_scan


def proper_subsets(n):
    return [np.array(bits) for bits in product([False, True], repeat=n) if 0 < sum(bits) < n]


def poisson_log_ratio(subset, errors, counts):
    """Eq. 1, straight from the Poisson probabilities."""
    expected = counts * errors.sum(axis=0) / counts.sum(axis=0)
    c, b = errors[subset], expected[subset]
    q = np.maximum(c.sum(axis=0) / b.sum(axis=0), 1)
    return (poisson.logpmf(c, q * b) - poisson.logpmf(c, b)).sum()


@pytest.mark.parametrize("seed", range(12))
def test_poisson_scan_finds_the_best_of_all_subsets(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(5, 60, (9, 1 + seed % 4))
    errors = random.binomial(counts, random.uniform(0.05, 0.6, counts.shape))
    best = max(poisson_log_ratio(subset, errors, counts) for subset in proper_subsets(9))
    assert poisson_log_ratio(poisson_scan(errors, counts), errors, counts) == pytest.approx(best)


def test_classes_without_samples_or_errors_change_nothing():
    counts, errors = np.full((4, 1), 20), np.array([[9], [1], [8], [0]])
    padded = np.c_[errors, np.zeros((4, 2))], np.c_[counts, np.zeros(4), counts]
    assert poisson_scan(*padded).tolist() == [True, False, True, False]
    assert not poisson_scan(np.zeros((4, 1)), counts).any()


@pytest.mark.parametrize("seed", range(8))
def test_normal_scan_finds_the_most_likely_of_all_subsets(seed):
    random = np.random.default_rng(seed)
    means, counts = random.exponential(size=8), random.integers(1, 40, 8)

    def log_likelihood(subset):
        values, inside = np.repeat(means, counts), np.repeat(subset, counts)
        fitted = np.where(inside, values[inside].mean(), values[~inside].mean())
        return norm.logpdf(values, fitted, np.sqrt(np.mean((values - fitted) ** 2))).sum()

    found = normal_scan(means, counts)
    assert log_likelihood(found) == pytest.approx(max(map(log_likelihood, proper_subsets(8))))
    assert means[found].min() > means[~found].max()


def test_islands_under_three_cells_change_sides():
    def cells(*rows):
        return np.array([[mark == "#" for mark in row] for row in rows]).ravel()

    grid = Grid(Space(), np.zeros(2), np.ones(2), np.array([7, 4]))
    before = cells("###..##", "#.#....", "###...#", ".....##")
    after = cells("###....", "###....", "###...#", ".....##")
    assert (absorb_islands(before, grid.touching, 3) == after).all()
