"""The NNGP against brute force, the dense GP, and scikit-learn's kernels."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from stargeo.core.errors import StargeoError
from stargeo.gp import nngp as nngp_module
from stargeo.gp.covariance import Covariance, Term
from stargeo.gp.estimation import Family, choose, maximise
from stargeo.gp.kriging import Sites
from stargeo.gp.neighbours import KdTree
from stargeo.gp.nngp import Nngp
from stargeo.gp.variogram import variogram

SMOOTHNESS = {"exponential": 0.5, "matern32": 1.5, "matern52": 2.5}
COVARIANCES = [
    *(Covariance((Term(kind, 1.3, 0.2),), 0.05) for kind in SMOOTHNESS),
    Covariance((Term("matern52", 0.7, 0.1, (0.5, -0.8)), Term("exponential", 2.0, 0.9)), 0.01),
]


def dense(covariance, first, second):
    """The covariance without the nugget, from the parameters as they are reported to users."""
    total = 0.0
    for term in covariance.terms:
        east, north = np.sin(np.radians(term.azimuth)), np.cos(np.radians(term.azimuth))
        axes = np.eye(first.shape[1])
        axes[:2, :2] = [[east, north], [north, -east]]
        ranges = np.full(len(axes), term.range)
        ranges[:2] *= term.ratio**0.5, term.ratio**-0.5
        kernel = Matern(ranges, nu=SMOOTHNESS[term.kind])
        total = total + term.variance * kernel(first @ axes, second @ axes)
    return total


def with_nugget(covariance, points):
    return dense(covariance, points, points) + covariance.nugget * np.eye(len(points))


def draw(covariance, n, seed=0):
    random = np.random.default_rng(seed)
    points = random.random((n, 3)) * [1, 1, 0]
    return points, np.linalg.cholesky(with_nugget(covariance, points)) @ random.normal(size=n)


@pytest.fixture(params=[3, 4], ids="{} axes".format)
def sample(request):
    random = np.random.default_rng(0)
    points = random.random((90, request.param))
    points[70:] = points[random.integers(10, size=20)]  # repeated sites
    return points, random.normal(size=90)


def layouts():
    random = np.random.default_rng(1)
    return {
        "cube": random.random((500, 3)),
        "square": random.random((300, 2)),
        "four axes": random.random((500, 4)) * [1, 1, 0.1, 3],
        "grid": np.indices((23, 19, 1)).reshape(3, -1).T.astype(float),
        "line": np.outer(np.sort(random.random(300)), [1, 2, 0]),
        "repeats": random.random((40, 3))[random.integers(40, size=400)],
        "one site": np.ones((50, 3)),
        "one row": np.ones((1, 3)),
    }


@pytest.mark.parametrize("points", layouts().values(), ids=layouts())
def test_order_is_max_min_and_neighbours_are_the_nearest_earlier(points):
    tree = KdTree(points)
    order, distances = np.argsort(tree.ranks), cdist(points, points)
    assert sorted(tree.ranks) == list(range(len(points)))
    neighbours = tree.earlier(np.arange(len(points)), 7)
    gaps = distances[order[0]]
    for rank, point in enumerate(order[1:], start=1):
        assert gaps[point] == pytest.approx(gaps.max())
        gaps = np.minimum(gaps, distances[point])
        found = neighbours[point][neighbours[point] >= 0]
        assert (tree.ranks[found] < rank).all() and len(set(found)) == min(rank, 7)
        np.testing.assert_allclose(
            distances[point, found], np.sort(distances[point, order[:rank]])[:7]
        )


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_with_all_earlier_points_it_is_the_dense_gp(covariance, sample):
    points, values = sample
    nngp, matrix = Nngp.build(points, 500), with_nugget(covariance, points)
    exact = multivariate_normal(cov=matrix).logpdf(values)
    assert nngp.log_likelihood(covariance, values) == pytest.approx(exact, abs=1e-8)

    columns, entries = nngp.factor(covariance)
    factor = np.zeros_like(matrix)
    np.add.at(factor, (columns[:, :1], columns), entries)
    np.testing.assert_allclose(factor @ matrix @ factor.T, np.eye(90), atol=1e-8)
    np.testing.assert_allclose(factor @ nngp.simulate(covariance, values), values, atol=1e-8)

    design = np.column_stack([np.ones(90), points[:, 0]])
    weighted = np.linalg.solve(matrix, design).T
    expected = np.linalg.solve(weighted @ design, weighted @ values)
    np.testing.assert_allclose(nngp.regress(covariance, design, values)[0], expected, atol=1e-8)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_kriging_from_all_sites_is_dense_kriging(covariance, sample):
    points, values = sample
    targets = np.vstack([np.random.default_rng(2).random((30, points.shape[1])), points[:5]])
    kriged = Sites.from_rows(points, values[:, None]).krige(covariance, targets, 500)
    across = dense(covariance, points, targets)
    weights = np.linalg.solve(with_nugget(covariance, points), across)
    np.testing.assert_allclose(kriged.values[:, 0], values @ weights, atol=1e-8)
    variance = covariance.sill + covariance.nugget - (across * weights).sum(axis=0)
    np.testing.assert_allclose(kriged.variance, variance, atol=1e-8)


def test_kriging_in_a_gap_is_close_to_dense_kriging():
    covariance = Covariance((Term("exponential", 1.0, 0.3),), 0.3)
    points, values = draw(covariance, 2000)
    gap = np.linalg.norm(points - [0.5, 0.5, 0], axis=1) < 0.25
    matrix, across = (
        with_nugget(covariance, points[~gap]),
        dense(covariance, points[gap], points[~gap]),
    )
    exact = across @ np.linalg.solve(matrix, values[~gap])
    kriged = Sites.from_rows(points[~gap], values[~gap, None]).krige(covariance, points[gap], 160)
    assert np.mean((kriged.values[:, 0] - exact) ** 2) < 0.02 * kriged.variance.mean()


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_score_has_the_slopes_of_the_profiled_likelihood(covariance, sample):
    points, values = sample
    nngp = Nngp.build(points, 10)
    score = nngp.score(covariance, values)

    def at(move):
        moved = covariance.with_parameters(score.covariance.parameters() + move)
        return nngp.log_likelihood(moved, values)

    assert score.log_likelihood == pytest.approx(at(0))
    slopes = [(at(move) - at(-move)) / 2e-5 for move in 1e-5 * np.eye(len(score.gradient))]
    np.testing.assert_allclose(score.gradient, slopes, atol=1e-5)


@pytest.mark.parametrize("start", [Term("matern32", 100.0, 2.0), Term("matern32", 0.01, 0.01)])
def test_maximum_is_that_of_a_general_optimiser(start):
    truth = COVARIANCES[1]
    points, values = draw(truth, 400)
    nngp = Nngp.build(points, 15)
    peer = minimize(
        lambda x: -nngp.log_likelihood(truth.with_parameters(x), values), truth.parameters()
    )
    assert maximise(nngp, values, Covariance((start,), 1.0)).log_likelihood > -peer.fun - 0.01


@pytest.mark.parametrize(
    "term",
    [
        Term("exponential", 2.0, 0.05),
        Term("matern52", 2.0, 0.04),
        Term("matern32", 2.0, 0.04, (0.3, 1.0)),
    ],
)
def test_simulated_form_and_parameters_are_recovered(term):
    points, values = draw(Covariance((term,), 0.2), 2500)
    fitted = choose(Nngp.build(points, 20), values, Family())
    [found] = fitted.terms
    assert found.kind == term.kind
    assert found.variance == pytest.approx(term.variance, rel=0.25)
    assert found.range == pytest.approx(term.range, rel=0.25)
    assert found.ratio == pytest.approx(term.ratio, rel=0.15)
    assert found.azimuth == pytest.approx(term.azimuth, abs=5)
    assert fitted.nugget == pytest.approx(0.2, rel=0.25)


def test_a_second_range_is_found():
    truth = Covariance((Term("matern52", 1.0, 0.015), Term("exponential", 3.0, 0.4)), 0.02)
    points, values = draw(truth, 2500)
    short, long = choose(Nngp.build(points, 20), values, Family()).terms
    assert short.range == pytest.approx(0.015, rel=0.3) and long.range > 0.1


@pytest.mark.parametrize("n_axes", [2, 4])
def test_covariance_and_likelihood_in_other_numbers_of_axes(n_axes):
    random, covariance = np.random.default_rng(0), COVARIANCES[-1]
    points, values = random.random((30, n_axes)), random.normal(size=30)
    found = covariance.at(points[:, None] - points)
    np.testing.assert_allclose(found, dense(covariance, points, points))
    exact = multivariate_normal(cov=with_nugget(covariance, points)).logpdf(values)
    assert Nngp.build(points, 30).log_likelihood(covariance, values) == pytest.approx(exact)


def test_points_with_other_axes_are_refused():
    with pytest.raises(ValueError, match="same two or more axes"):
        KdTree.unordered(np.eye(3)).nearest(np.eye(2), 1)


def test_variogram_follows_the_covariance():
    covariance = Covariance((Term("exponential", 1.0, 0.03),), 0.3)
    found = variogram(*draw(covariance, 2000), covariance)
    np.testing.assert_allclose(found.fitted, 1.3 - np.exp(-found.distance / 0.03), rtol=0.01)
    np.testing.assert_allclose(found.observed, found.fitted, rtol=0.3)


def test_too_many_links_are_refused(monkeypatch, sample):
    monkeypatch.setattr(nngp_module, "MOST_LINKS", 100)
    with pytest.raises(StargeoError, match=r"lower method\.neighbours"):
        Nngp.build(sample[0], 5)
