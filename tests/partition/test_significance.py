import numpy as np
import pytest
from scipy.stats import ttest_rel

from stargeo.core.blocks import halvings
from stargeo.data.simulated.regions import smooth_field
from stargeo.partition.significance import block_test, blocks_by_side, effect_size, paired_test


def test_paired_test_is_scipys():
    unsplit, split = np.random.default_rng(0).normal([[1.2], [1.0]], 1, (2, 200))
    ours, theirs = paired_test(unsplit - split), ttest_rel(unsplit, split, alternative="greater")
    assert (ours.t, ours.df, ours.p) == pytest.approx((theirs.statistic, 199, theirs.pvalue))


def test_effect_size():
    assert effect_size(before=1.0, unsplit=0.9, split=0.6) == pytest.approx(3)
    assert effect_size(before=1.0, unsplit=1.0, split=0.99) == np.inf


def test_blocks_keep_their_level_where_the_paired_test_does_not():
    random = np.random.default_rng(1)
    points = random.random((1500, 2))
    blocks = blocks_by_side(points, points[:, 0] > 0.3)
    gains = [smooth_field(*points.T, 0.025, random) for _ in range(100)]
    assert np.mean([paired_test(gain).p < 0.05 for gain in gains]) > 0.18
    assert np.mean([block_test(gain, blocks).p < 0.05 for gain in gains]) <= 0.12


def test_a_small_region_can_pass():
    random = np.random.default_rng(2)
    points = random.random((4000, 2))
    inside = np.hypot(*(points - 0.5).T) < 0.1
    gains = inside * random.exponential(size=4000) + random.normal(0, 0.05, 4000)
    assert block_test(gains, blocks_by_side(points, inside)).p < 1e-4


def test_halvings_are_even_and_keep_a_site_together():
    sites = np.random.default_rng(3).random((512, 2))
    blocks = halvings(np.repeat(sites, 3, axis=0), 4).reshape(-1, 3)
    assert (blocks == blocks[:, :1]).all()
    assert np.bincount(blocks[:, 0]).tolist() == [32] * 16
