"""Each learner alone, against dense algebra, autograd, scikit-learn and LightGBM."""

import lightgbm
import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from stargeo.learners import Lesson, linear, tabular, trees
from stargeo.learners.forest import Forest
from stargeo.learners.objective import objective_of
from stargeo.likelihoods import Categorical, Gaussian
from stargeo.storage.state_files import read_state, write_state
from stargeo.training import CrossEntropy, Examples, Gls, Mixture, SquaredError, TrainingSettings

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 4)).astype(np.float32)
MEAN = np.sin(X[:, 0]) + X[:, 1]
Y = (MEAN + 0.3 * RANDOM.normal(size=600)).astype(np.float32)
LABELS = np.digitize(Y, [-0.7, 0.7])
TRAIN, VAL, TEST = np.split(np.arange(600), [300, 400])
KINDS = ["linear", "forest", "trees"]

# A strong spatial field, and the exact factor V of its precision matrix V'V.
SITES = RANDOM.random((400, 2))
COVARIANCE = 4 * np.exp(-cdist(SITES, SITES) / 0.3) + 0.05 * np.eye(400)
FACTOR = np.linalg.inv(np.linalg.cholesky(COVARIANCE))
WITH_FIELD = (MEAN[:400] + np.linalg.solve(FACTOR, RANDOM.normal(size=400))).astype(np.float32)
EARLIER = np.arange(400)[:, None] - np.arange(400)
GLS = Gls(
    WITH_FIELD,
    EARLIER.clip(min=0).astype(np.int32),
    (np.take_along_axis(FACTOR, EARLIER.clip(min=0), 1) * (EARLIER >= 0)).astype(np.float32),
)


def new(kind, n_outputs=1):
    likelihood = Categorical(n_outputs) if n_outputs > 1 else Gaussian()
    if kind == "linear":
        return linear.Linear(4, 1, likelihood)
    return Forest(20, None, likelihood) if kind == "forest" else trees.Trees(8, 0.1, likelihood)


def lesson(learner, loss, train=TRAIN, val=VAL, features=X, fine_tunes=False):
    checks = None if val is None else Examples(features, loss, val)
    return Lesson(learner, Examples(features, loss, train), checks, 0, fine_tunes)


def fitted(learner, *arguments, epochs=None, **options):
    learner.fit([lesson(learner, *arguments, **options)], TrainingSettings(epochs), "")
    return learner


@pytest.mark.parametrize("rows", [TRAIN, VAL])
def test_the_gls_loss_and_its_derivatives_match_autograd(rows):
    objective = objective_of(Examples(X, GLS, rows), Gaussian())
    n_read = rows[-1] + 1
    factor, target = torch.tensor(FACTOR[rows, :n_read]), torch.tensor(WITH_FIELD[:n_read])

    def loss(outputs):
        return (factor @ (target - outputs)).square().mean()

    outputs = X[:n_read, :1].astype(float)
    at = torch.tensor(outputs[:, 0])
    slope = torch.autograd.functional.jacobian(loss, at).numpy()
    bend = torch.autograd.functional.hessian(loss, at).diagonal().numpy()
    gradient, curvature = objective.derivatives(outputs)
    assert objective.loss(outputs) == pytest.approx(loss(at).item(), rel=1e-5)
    np.testing.assert_allclose(gradient[:, 0], slope / bend.mean(), rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(curvature[:, 0], bend / bend.mean(), rtol=1e-4)


def test_an_unpenalised_linear_fit_is_dense_gls(monkeypatch):
    monkeypatch.setattr(linear, "PENALTIES", np.array([1e-12]))
    design = np.column_stack([np.ones(300), X[TRAIN]])
    weighted = np.linalg.solve(COVARIANCE[:300, :300], design).T
    wanted = np.linalg.solve(weighted @ design, weighted @ WITH_FIELD[TRAIN])
    np.testing.assert_allclose(fitted(new("linear"), GLS).coefficients[:, 0], wanted, atol=1e-4)


def test_a_linear_fit_is_the_ridge_that_validates_best():
    few, alphas = TRAIN[:12], np.logspace(-3, 3, 100)
    rivals = [Ridge(alpha).fit(X[few], Y[few]).predict(X[VAL]) for alpha in alphas]
    best = min(rivals, key=lambda rival: np.mean((rival - Y[VAL]) ** 2))
    found = fitted(new("linear"), SquaredError(Y), few).predict(X, VAL)[:, 0]
    np.testing.assert_allclose(found, best, atol=0.05)


def test_a_linear_fit_of_classes_is_scikit_learns_logistic_regression():
    wanted = LogisticRegression(C=1.0, tol=1e-8).fit(X[TRAIN], LABELS[TRAIN]).predict_proba(X)
    found = fitted(new("linear", 3), CrossEntropy(LABELS), val=None).predict(X)
    np.testing.assert_allclose(softmax(found, axis=1), wanted, atol=0.005)


def test_a_forest_is_scikit_learns_and_predicts_its_own_rows_out_of_bag():
    rival = RandomForestRegressor(
        20, min_samples_leaf=3, max_features=2, oob_score=True, random_state=0
    ).fit(X[TRAIN], Y[TRAIN])
    forest = fitted(new("forest"), SquaredError(Y))
    np.testing.assert_allclose(forest.predict(X, TEST)[:, 0], rival.predict(X[TEST]), atol=1e-5)
    np.testing.assert_allclose(forest.predict(X, TRAIN)[:, 0], rival.oob_prediction_, atol=1e-5)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_trees_boost_as_lightgbms_own_objectives_do(n_outputs, monkeypatch):
    target, objective = (Y, "regression") if n_outputs == 1 else (LABELS, "multiclass")
    # With an objective of ours, LightGBM would draw other columns for each tree.
    settings = trees.lightgbm_parameters(300, 4, n_outputs, 8, 0.1, 0)
    settings |= {"feature_fraction": 1.0, "num_threads": 1}
    monkeypatch.setattr(trees, "lightgbm_parameters", lambda *_: settings)
    rows = lightgbm.Dataset(X[TRAIN], target[TRAIN])
    wanted = lightgbm.train(settings | {"objective": objective}, rows, 10).predict(
        X, raw_score=True
    )
    learner = new("trees", n_outputs)
    fitted(learner, learner.likelihood.loss(target), val=None, epochs=1)
    np.testing.assert_allclose(learner.predict(X), wanted.reshape(600, -1), atol=1e-4)


@pytest.mark.parametrize("kind", ["forest", "trees"])
def test_gls_finds_the_mean_behind_a_spatial_field(kind):
    plain, gls = (fitted(new(kind), loss) for loss in (SquaredError(WITH_FIELD), GLS))
    errors = [np.var(each.predict(X, TEST)[:, 0] - MEAN[TEST]) for each in (plain, gls)]
    assert errors[1] < 0.7 * errors[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_branch_learns_its_own_rows_and_leaves_its_parent_alone(kind):
    parent = fitted(new(kind), SquaredError(Y))
    before = parent.predict(X)
    branch = fitted(parent.branch(), SquaredError(-Y), fine_tunes=True)
    assert np.mean((branch.predict(X, TEST)[:, 0] + MEAN[TEST]) ** 2) < 0.3
    np.testing.assert_array_equal(parent.predict(X), before)

    misleading = SquaredError(np.where(np.arange(600) < 300, 5 - Y, Y))
    stayed = fitted(parent.branch(), misleading, fine_tunes=True)
    np.testing.assert_array_equal(stayed.predict(X), before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_outputs", [1, 5])
@pytest.mark.parametrize("kind", KINDS)
def test_few_rows_absent_classes_and_constant_features_give_finite_outputs(
    kind, n_outputs, tmp_path
):
    loss = SquaredError(Y) if n_outputs == 1 else CrossEntropy(LABELS)
    cases = (0, VAL, X), (1, None, X), (3, VAL[:0], X), (7, VAL[:1], X), (50, VAL, 0 * X)
    lessons = [
        lesson(new(kind, n_outputs), loss, TRAIN[:n_rows], val, features.reshape(600, 2, 2))
        for n_rows, val, features in cases
    ]
    histories = lessons[0].learner.fit(lessons, TrainingSettings(), "")
    assert [bool(history.epoch) for history in histories] == [False, True, True, True, True]
    for each in lessons:
        write_state(each.learner.state(), tmp_path)
        (restored := new(kind, n_outputs)).restore(read_state(tmp_path))
        assert np.isfinite(restored.predict(X)).all()
        np.testing.assert_array_equal(restored.predict(X), each.learner.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_threads_do_not_change_the_result(kind, monkeypatch):
    alone = fitted(new(kind, 3), CrossEntropy(LABELS), epochs=2).predict(X)
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 4)
    monkeypatch.setattr(trees, "VALUES_PER_THREAD", 1)
    lessons = [lesson(new(kind, 3), CrossEntropy(LABELS)) for _ in range(2)]
    tabular.Tabular.fit(lessons, TrainingSettings(epochs=2), "")
    for each in lessons:
        np.testing.assert_array_equal(each.learner.predict(X), alone)


def test_an_unknown_loss_is_refused():
    with pytest.raises(TypeError, match="Mixture"):
        fitted(new("trees"), Mixture(np.zeros((600, 2, 1)), SquaredError(Y)))
