"""Location is used as far from the labels as it was validated, and the plain model beyond."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import stargeo
from stargeo.core.warp import Warp
from stargeo.data.splits.roles import Role
from stargeo.data.table import from_frame
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.partition.significance import block_test, blocks_by_side, paired_test


def fit(frame, *words):
    return load_and_fit(stargeo.compose(*words), Log(), from_frame(frame, target="z"))


def predicted(trial, frame):
    return stargeo.predict(trial.model, frame)["prediction"].to_numpy()


def two_regions(n, seed):
    """Return points on a square of 1 km, whose slope is 1 in the west and -1 in the east."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(1000 * random.random((n, 2)), columns=["x", "y"])
    frame["a"] = random.normal(size=n)
    return frame.assign(z=np.where(frame.x < 500, 1, -1) * frame.a + random.normal(0, 0.2, n))


def polygons(n_polygons, seed):
    """Return pixels of small polygons. A band tells the class fairly well, and place not at all."""
    random = np.random.default_rng(seed)
    of_pixel = np.arange(n_polygons).repeat(25)
    offsets = np.tile(np.indices((5, 5)).reshape(2, -1).T, (n_polygons, 1))
    places = 1000 * random.random((n_polygons, 2))[of_pixel] + offsets
    frame = pd.DataFrame(places, columns=["x", "y"])
    frame["a"] = 2.0 * (of_pixel % 2) - 1 + random.normal(0, 0.8, len(frame))
    return frame.assign(z=np.array(["grass", "wood"])[of_pixel % 2])


@pytest.mark.parametrize("split", ["auto", "random"])
@pytest.mark.parametrize("method", ["star_h", "star_gp", "boosting", "deep_kriging", "svann"])
def test_a_map_from_polygons_follows_the_imagery(method, split):
    trial = fit(polygons(30, 0), f"method={method}", f"split={split}")
    places = pd.DataFrame(1000 * np.random.default_rng(1).random((1000, 2)), columns=["x", "y"])
    for band, truth in (-1.0, "grass"), (1.0, "wood"):
        assert np.mean(predicted(trial, places.assign(a=band)) == truth) > 0.97


@pytest.mark.parametrize(
    "method", ["star_h", "star_gp", "boosting", "deep_kriging", "svann", "gwr"]
)
def test_regions_hold_among_the_labels_and_not_far_beyond(method):
    trial = fit(two_regions(1500, 0), f"method={method}")
    places = pd.DataFrame({"x": [200.0, 800, -2000, 3000], "y": 500.0})
    west, east, far_west, far_east = (
        predicted(trial, places.assign(a=1.0)) - predicted(trial, places.assign(a=-1.0))
    ) / 2
    assert (west, east) == pytest.approx((1, -1), abs=0.35)
    assert far_west == pytest.approx(far_east, abs=1e-4)


def test_boosting_takes_or_leaves_the_coordinates_when_told():
    frame, places = two_regions(600, 0), pd.DataFrame({"x": [-500.0, 1500], "y": 500.0, "a": 1.0})
    always, never = (
        predicted(fit(frame, "method=boosting", f"method.coordinates={flag}"), places)
        for flag in ("true", "false")
    )
    assert always[0] - always[1] > 1
    assert never[0] == never[1]


def test_a_polygon_is_one_piece_of_evidence():
    random, groups = np.random.default_rng(0), np.arange(8).repeat(100)
    points = 100 * random.random((8, 2))[groups] + random.random((800, 2))
    side = np.ones(800, bool)
    draws = [random.normal(size=8)[groups] + random.normal(0, 0.1, 800) for _ in range(600)]

    def false_alarms(groups):
        blocks = blocks_by_side(points, side, groups)
        tests = [(paired_test(gains, groups), block_test(gains, blocks)) for gains in draws]
        return np.mean([[test.p < 0.05 for test in pair] for pair in tests], axis=0)

    assert (false_alarms(groups) < 0.09).all()
    assert (false_alarms(None) > 0.1).all()


LAYOUTS = {
    "a row at the origin": lambda frame: frame.assign(
        x=np.where(frame.index, frame.x + 5e5, 0), y=np.where(frame.index, frame.y + 4e6, 0)
    ),
    "two study areas": lambda frame: frame.assign(
        x=frame.x + 2e6 * (frame.index % 2), y=frame.y + 3e5 * (frame.index % 2)
    ),
}


@pytest.mark.parametrize("method", ["star_h", "star_gp"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_regions_are_found_whatever_the_bounding_box(layout, method):
    compact = two_regions(3000, 0)
    frame = LAYOUTS[layout](compact)
    seed = next(s for s in range(9) if fit(frame, "method=ridge", f"split.seed={s}").roles[0] == 1)
    trial = fit(frame, f"method={method}", f"split.seed={seed}")
    table = stargeo.predict(trial.model, frame)[trial.roles == Role.TEST]
    assert adjusted_rand_score(compact.x[table.index] < 500, table.partition) > 0.85
    assert np.median(np.abs(table.prediction - table.z)) < 0.17  # The noise alone gives 0.135.


@pytest.mark.parametrize("layout", LAYOUTS)
def test_blocks_follow_the_rows_too(layout):
    roles = fit(LAYOUTS[layout](two_regions(3000, 0)), "method=ridge", "split=block").roles
    assert np.bincount(roles)[1:] / 3000 == pytest.approx([0.6, 0.2, 0.2], abs=0.03)


@pytest.mark.parametrize("seed", range(10))
def test_a_warp_keeps_the_order_and_can_be_undone(seed):
    random = np.random.default_rng(seed)
    points = random.random((500, 2))
    assert Warp.over(points).knots is None
    points += 10 ** random.uniform(1, 5, (3, 2))[random.integers(3, size=500)]
    warp = Warp.over(points)
    assert (np.ptp(warp(points), axis=0) < 6).all()
    np.testing.assert_array_equal(warp(points).argsort(axis=0), points.argsort(axis=0))
    np.testing.assert_allclose(warp.undo(warp(points)), points, rtol=1e-7)
