import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from stargeo import StargeoError
from stargeo.data.splits import draws as splits
from stargeo.data.splits.roles import Role
from stargeo.data.table import from_frame


def points(n=4000, time=None, **columns):
    x, y, target = np.random.default_rng(0).random((3, n))
    frame = pd.DataFrame({"x": x, "y": y, "target": target})
    frame = frame.assign(**{name: make(x, y) for name, make in columns.items()})
    return from_frame(
        frame,
        name="points",
        target="target",
        task="regression",
        coords=["x", "y"],
        features=[],
        time=time,
    )


def shares(roles):
    return np.bincount(roles, minlength=4) / len(roles)


def gap(data, roles, role):
    return np.median(KDTree(data.coords[roles == Role.TRAIN]).query(data.coords[roles == role])[0])


def test_random_shares():
    assert shares(splits.random(points(), 0.2, 0.6, 1, 0)).tolist() == [0, 0.2, 0.2, 0.6]
    assert shares(splits.random(points(), 0.25, 0, 1, 0)).tolist() == [0, 0.75, 0.25, 0]
    assert shares(splits.random(points(), 0.2, 0.2, 0.5, 0)) == pytest.approx(
        [0.4, 0.3, 0.1, 0.2], abs=0.02
    )


@pytest.mark.parametrize("seed", range(3))
def test_blocks_and_groups_are_never_divided(seed):
    data = points(strip=lambda x, y: np.floor(x * 50))
    blocks = np.floor((data.coords - data.coords.min(axis=0)) / 0.1) @ [1, 100]
    for roles, groups in [
        (splits.block(data, 0.2, 0.3, 0.1, 1, seed), blocks),
        (splits.group(data, "strip", 0.2, 0.3, 1, seed), data.column("strip")),
    ]:
        assert pd.Series(roles).groupby(groups).nunique().max() == 1
        assert shares(roles) == pytest.approx([0, 0.5, 0.2, 0.3], abs=0.02)


def test_a_column_is_followed_in_any_spelling():
    words = np.array(["Train", " val", "TEST", "validation", None], object)
    roles = splits.column(points(50, part=lambda x, y: np.tile(words, 10)), "part", 0.2, 1, 0)
    assert roles.tolist() == [1, 2, 3, 2, 0] * 10
    with pytest.raises(StargeoError, match="holds 'tset'"):
        splits.column(
            points(50, part=lambda x, y: np.where(x < 0.5, "train", "tset")), "part", 0.2, 1, 0
        )


@pytest.mark.parametrize("patches", [5, 12, 2000])
def test_drawn_validation_rows_lie_as_far_from_training_as_test_rows(patches):
    def part(x, y):
        return np.where(
            (np.floor(x * patches) + 2 * np.floor(y * patches)) % 5 == 0, "test", "train"
        )

    data = points(20_000, part=part)
    roles = splits.column(data, "part", 0.2, 1, 0)
    assert ((roles == Role.TEST) == (data.column("part") == "test")).all()
    assert 0.65 < gap(data, roles, Role.VAL) / gap(data, roles, Role.TEST) < 1.5


def test_the_last_period_tests_and_the_one_before_validates():
    data = points(time="week", week=lambda x, y: np.floor(4 * x))
    roles = splits.last_period(data, "previous", 0.2, 1, 0)
    assert (roles == np.array([1, 1, 2, 3])[data.time.astype(int)]).all()


def test_groups_are_dealt_alike_as_numbers_and_as_text():
    numbers = points(field=lambda x, y: (x * 50).astype(int))
    text = points(field=lambda x, y: (x * 50).astype(int).astype(str))
    assert (
        splits.group(numbers, "field", 0.2, 0.2, 1, 0)
        == splits.group(text, "field", 0.2, 0.2, 1, 0)
    ).all()
