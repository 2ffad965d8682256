"""Blocks cut at medians, and the ties that lattices put in their way."""

import numpy as np
import pytest

from stargeo.core.blocks import cut_at_medians, halvings
from stargeo.gp.folds import deal, equal_blocks


@pytest.mark.parametrize(
    ("along", "median_is_upper", "expected"),
    [
        ([1, 2, 3], True, [0, 1, 1]),
        ([1, 2, 3], False, [0, 0, 1]),
        ([1, 1, 3], True, [0, 0, 1]),
        ([1, 3, 3], False, [0, 1, 1]),
        ([2, 2, 2], False, [0, 0, 0]),
    ],
)
def test_the_side_of_the_median(along, median_is_upper, expected):
    points = np.column_stack([np.zeros(3), along])
    assert cut_at_medians(points, 1, median_is_upper=median_is_upper).tolist() == expected


def test_later_points_follow_the_cuts_without_moving_them():
    points = np.column_stack([[0, 1, 2, 3, 90, 91, 92, 93, -5], np.zeros(9)])
    assert cut_at_medians(points, 2, n_cutting=4).tolist() == [0, 1, 2, 3, 3, 3, 3, 3, 0]


@pytest.mark.parametrize("side", [12, 129])
def test_a_lattice_is_cut_alike_in_any_unit(side):
    metres = 30.0 * np.indices((side, side)).reshape(2, -1).T
    assert (halvings(metres / 0.3048 + 1234.5, 6) == halvings(metres, 6)).all()


def test_blocks_and_folds_hold_whole_groups_and_equally_many():
    random = np.random.default_rng(0)
    groups = 3 * np.arange(64).repeat(random.integers(1, 30, 64))
    points = random.random((192, 3))[groups] + random.normal(0, 0.1, (len(groups), 3))
    for parts in equal_blocks(points, groups), *(deal(points, groups, 4, b) for b in (True, False)):
        _, part_of_group = np.unique([groups, parts], axis=1)
        assert len(part_of_group) == 64
        assert np.ptp(np.bincount(part_of_group)) == 0


def test_rows_at_one_site_still_fill_every_fold():
    assert set(deal(np.zeros((12, 3)), None, 4, in_blocks=True)) == {0, 1, 2, 3}
