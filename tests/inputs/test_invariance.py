"""Results depend on neither column order, units nor the place on the globe."""

import numpy as np
import pytest
from inputs.tiny import METHODS, as_classes, fit, survey
from pyproj import Transformer

import stargeo
from stargeo.data.splits.roles import Role

CASES = [(method, "regression") for method in METHODS]
CASES += [(method, "classification") for method in ("boosting", "star_gp", "star_m")]
# Of the target's spread of 2, or of a probability. Another seed moves either by over 0.1.
TOLERANCE = 1e-3


def answers(method, frame, **settings):
    table = stargeo.predict(fit(method, frame, **settings).model, frame)
    return table.filter(["p_high"] if "p_high" in table else ["prediction", "lower", "upper"])


def sample(method, task):
    frame = survey(seed=METHODS.index(method))
    return as_classes(frame) if task == "classification" else frame


@pytest.mark.parametrize(("method", "task"), CASES)
def test_column_order_and_units(method, task):
    frame, random = sample(method, task), np.random.default_rng(METHODS.index(method))
    scales = dict(zip(["a", "b", "x", "value"], 10 ** random.uniform(-8, 8, 4), strict=True))
    scales["y"] = scales["x"]
    shifts = {name: scale * random.uniform(-1e4, 1e4) for name, scale in scales.items()}
    if task == "classification":
        scales["value"], shifts["value"] = 1, 0
    moved = {name: frame[name] * scales[name] + shifts[name] for name in frame.select_dtypes(float)}
    found = answers(method, frame.assign(**moved).iloc[:, ::-1])
    np.testing.assert_allclose(
        (found - shifts["value"]) / scales["value"], answers(method, frame), atol=TOLERANCE
    )


@pytest.mark.parametrize("method", ["boosting", "deep_kriging", "gwr", "star_gp", "svann"])
def test_the_units_of_a_lattice_break_no_tie(method):
    frame = survey(144).assign(x=np.arange(144) % 12 * 30.0, y=np.arange(144) // 12 * 30.0)
    in_feet = frame.assign(x=frame["x"] / 0.3048 + 1234.5, y=frame["y"] / 0.3048)
    np.testing.assert_allclose(answers(method, in_feet), answers(method, frame), atol=TOLERANCE)


@pytest.mark.parametrize(("method", "task"), CASES)
def test_place_on_the_globe(method, task):
    frame = sample(method, task)
    # Centred on the training rows, so that north is the same direction there in every place.
    metres = 100 * frame[["x", "y"]]
    metres -= metres[fit("ridge", survey()).roles == Role.TRAIN].mean()

    def placed(lon, lat):
        there = f"+proj=ortho +lon_0={lon} +lat_0={lat} +R=6371008.8"
        to_degrees = Transformer.from_crs(there, "+proj=longlat +R=6371008.8", always_xy=True)
        x, y = to_degrees.transform(metres["x"], metres["y"])
        return answers(method, frame.assign(x=x, y=y), crs="EPSG:4326")

    np.testing.assert_allclose(placed(180, 78), placed(20, -5), atol=TOLERANCE)
