"""Spatial k-fold: the folds, the buffer, and the range that suggests them."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from stargeo import StargeoError
from stargeo.data.splits.folds import correlation_range, kfold
from stargeo.data.splits.roles import Role
from stargeo.data.table import from_frame


def simulated(reach, seed=0, n=1200):
    """A field on the unit square whose correlation is 0.05 at the distance `reach`."""
    random = np.random.default_rng(seed)
    coords = random.random((n, 2))
    factor = np.linalg.cholesky(np.exp(-3 * cdist(coords, coords) / reach))
    target = factor @ random.normal(size=n) + random.normal(0, 0.3, n)
    frame = pd.DataFrame(coords, columns=["x", "y"]).assign(value=target)
    return from_frame(frame, target="value")


def folds_of(data, size=None, buffer=None):
    return np.array([kfold(data, 4, fold, size, buffer, 0.2, 1.0, 0) for fold in range(1, 5)])


@pytest.mark.parametrize("reach", [0.06, 0.2])
def test_the_range_is_found(reach):
    fields = [simulated(reach, seed) for seed in range(3)]
    found = [correlation_range(data.coords, data.target, False) for data in fields]
    assert np.median(found) == pytest.approx(reach, rel=0.3)
    classes = correlation_range(fields[0].coords, fields[0].target > 0, True)
    assert reach / 2 < classes < 2 * reach


def test_noise_has_next_to_no_range():
    for seed in range(3):
        random = np.random.default_rng(seed)
        assert correlation_range(random.random((1200, 2)), random.normal(size=1200), False) < 0.03


def test_each_row_tests_once_and_exactly_the_rows_in_the_buffer_are_unused():
    data = simulated(0.1)
    roles = folds_of(data, size=0.2, buffer=0.05)
    assert ((roles == Role.TEST).sum(axis=0) == 1).all()
    assert np.ptp((roles == Role.TEST).sum(axis=1)) < 80
    for fold in roles:
        gaps = cdist(data.coords, data.coords[fold == Role.TEST]).min(axis=1)
        assert ((fold == Role.UNUSED) == ((gaps > 0) & (gaps <= 0.05))).all()
        assert (fold == Role.VAL).any()


def test_a_suggested_buffer_leaves_half_of_the_other_rows_and_says_so():
    data = simulated(0.1)
    data.target = data.coords[:, 0]  # A trend has no range short of the map's own size.
    for fold in folds_of(data):
        assert (fold == Role.UNUSED).sum() <= (fold != Role.TEST).sum() / 2
    assert "less than that range" in data.notes["fold 1 of 4"]


def test_folds_do_not_depend_on_units():
    data = simulated(0.1)
    before = folds_of(data)
    data.coords, data.target = data.coords * 3048 + 4e5, data.target * 1e6
    assert (folds_of(data) == before).all()


@pytest.mark.parametrize(
    ("settings", "message"), [({"size": 2.0}, "too few for 4"), ({"buffer": 2.0}, "split.buffer")]
)
def test_impossible_folds_are_refused(settings, message):
    with pytest.raises(StargeoError, match=message):
        folds_of(simulated(0.1, n=200), **settings)
