import numpy as np
import pytest
from scipy.optimize import minimize

import stargeo
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.gp import label_tallies
from stargeo.gp.class_field import RIDGE, ClassField, FieldRows, fit_weights
from stargeo.training.losses import cross_entropies


def patchy_rows(n, seed):
    """Labels follow a checkerboard of which the logits know nothing."""
    random = np.random.default_rng(seed)
    points = random.uniform(-1, 1, (n, 2))
    labels = (np.floor(points * 3).sum(axis=1) % 2).astype(int)
    features, logits = random.normal(size=(2, n, 2)).astype(np.float32)
    return FieldRows(points, features, logits, labels)


def test_the_field_learns_patches_and_fades_far_from_labels():
    field, _ = ClassField.around(patchy_rows(3000, 0)).fit(
        patchy_rows(1000, 1), np.arange(1000) < 500
    )
    near = patchy_rows(1000, 2)
    assert (field.logits(near).argmax(axis=1) == near.labels).mean() > 0.88
    far = FieldRows(near.points + 20, near.features, near.logits, near.labels)
    np.testing.assert_array_equal(field.logits(far), far.logits)


def test_near_tallies_are_the_weighted_counts():
    labelled = ClassField.around(patchy_rows(label_tallies.N_NEIGHBOURS, 0)).labelled
    point, own_components = np.array([[0.1, -0.2, 0]]), np.array([[0.3, 0.5]], np.float32)
    distance = np.linalg.norm(labelled.points - point, axis=1) / labelled.gap
    contrast = ((labelled.components - own_components) ** 2).sum(axis=1) / labelled.contrast
    counts = []
    for reach, rate in label_tallies.NEAR:
        weights = np.exp(-distance / reach - contrast * rate)
        counts += [weights @ np.eye(2)[labelled.labels], weights @ labelled.expected.astype(float)]
    found = labelled.tallies(point, own_components)[0, : len(counts)]
    np.testing.assert_allclose(
        found, np.log1p(np.array(counts) / label_tallies.NEAR_PRIOR), atol=1e-3
    )


def test_newton_reaches_the_minimum_that_scipy_does():
    random = np.random.default_rng(0)
    tallies = random.exponential(size=(300, label_tallies.N_TALLIES, 3)).astype(np.float32)
    logits = random.normal(size=(300, 3)).astype(np.float32)
    labels = (logits + tallies[:, 0] + random.gumbel(size=(300, 3))).argmax(axis=1)

    def loss(weights):
        moved = logits + np.einsum("rtc,t->rc", tallies.astype(float), weights)
        return cross_entropies(moved, labels).sum() + RIDGE / 2 * weights @ weights

    start = np.zeros(label_tallies.N_TALLIES)
    assert loss(fit_weights(tallies, logits, labels, start)) == pytest.approx(
        minimize(loss, start).fun, rel=1e-3
    )


@pytest.mark.parametrize(
    ("case", "n_partitions", "has_field"),
    [
        ("dataset.shape=none", 1, False),
        ("dataset.shape=none dataset.correlated=2", 1, True),
        ("dataset.shape=wavy dataset.correlated=1", 2, True),
    ],
)
def test_each_part_stays_only_where_it_helps(case, n_partitions, has_field):
    common = "dataset=sim_regions dataset.task=classification dataset.n=4000 dataset.noise=0.6"
    config = stargeo.compose(
        *f"{common} {case} method=star_gp model.width=16 method.max_depth=1".split()
    )
    summary = load_and_fit(config, Log()).model.method.summary()
    assert (summary["n_partitions"], summary["class_field"]) == (n_partitions, has_field)
