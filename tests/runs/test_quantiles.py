"""Quantiles, exceedance and bounds, against scipy's distributions. The data is simulated."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasters import write_raster
from runs.own_methods import run_own
from scipy.stats import norm

import stargeo
from stargeo import StargeoError, runner
from stargeo.data.table import from_frame
from stargeo.inference.request import Request

pytestmark = pytest.mark.filterwarnings("ignore::stargeo.core.errors.StargeoWarning")
SAVED = Path(__file__).parents[1] / "saved_runs"
LEVELS = {"lower": 0.025, "upper": 0.975, "q_0.05": 0.05, "q_0.5": 0.5}


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(runner, "write_result_maps", lambda outcome, folder: None)


def survey(value):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(0, 900, (300, 2)), columns=["x", "y"])
    frame["a"] = random.uniform(-12, 6, 300)
    return frame.assign(value=value(random.normal(frame.a, 2)))


def run_on(name, frame, folder, *overrides):
    data = from_frame(frame, target="value", task="regression", genuine=0)
    return run_own(name, folder, *overrides, data=data)


@pytest.mark.parametrize(("name", "bounds"), [("Bell", (-np.inf, np.inf)), ("CutBell", (0, 3))])
def test_a_standard_deviation_gives_the_normal_law_within_the_bounds(name, bounds, tmp_path):
    frame = survey(lambda draws: draws)
    model = run_on(name, frame, tmp_path).model
    found = stargeo.predict(model, frame, quantiles=[0.05, 0.5], exceed=1)
    assert list(found)[4:] == ["prediction", "sd", *LEVELS, "p_exceed"]
    for column, level in (LEVELS | {"prediction": 0.5}).items():
        wanted = norm.ppf(level, frame.a, 2).clip(*bounds)
        np.testing.assert_allclose(found[column], wanted, atol=1e-5)
        assert list(found[column].isin(bounds)) == list(np.isin(wanted, bounds))
    np.testing.assert_allclose(found.p_exceed, norm.sf(1, frame.a, 2), atol=2e-6)
    if name == "CutBell":
        assert (stargeo.predict(model, frame, exceed=3).p_exceed == 0).all()
        assert (stargeo.predict(model, frame, exceed=-0.1).p_exceed == 1).all()


@pytest.mark.parametrize("unit", [1, 0.7, 1.3])  # Rounding lands on either side of 0.
def test_a_skewed_law_keeps_its_zeros_and_is_scored_by_its_quantiles(unit, tmp_path):
    frame = survey(lambda draws: unit * np.sinh(draws.clip(0) / 4))
    run = run_on("Rain", frame, tmp_path, "quantiles=[0.05,0.5]", "exceed=0")
    found = pd.read_csv(tmp_path / "predictions.csv")
    for column, level in LEVELS.items():
        root = norm.ppf(level, frame.a, 2)
        np.testing.assert_allclose(found[column], np.sinh(root.clip(0) / 4), atol=0.01)
        assert (found[column][root < -0.01] == 0).all()
    assert (found.prediction[frame.a < -8] == 0).all()
    np.testing.assert_allclose(found.p_exceed, norm.sf(0, frame.a, 2), atol=0.003)
    test = found[found.split == "test"]
    grid = np.linspace(0, 20, 8001)[:, None]
    below = norm.cdf(4 * np.arcsinh(grid), test.a, 2)
    crps = np.trapezoid((below - (grid >= test.value.to_numpy())) ** 2, grid, axis=0).mean()
    assert run.metrics["test"]["crps"] == pytest.approx(crps, rel=0.02)
    covered = test.value.between(test.lower, test.upper).mean()
    assert run.metrics["test"]["coverage_95"] == pytest.approx(covered)
    kept = run.outcome.test["rain"]
    assert kept.law is None
    assert "q_0.5" not in kept


def test_a_map_gets_a_band_for_each(tmp_path):
    random = np.random.default_rng(0)
    band = random.uniform(-9, 9, (3, 300)).astype(np.float32)
    image = write_raster(tmp_path / "image.tif", band)
    target = random.normal(band, 2).astype(np.float32)
    keys = [f"features={image}", f"labels={write_raster(tmp_path / 'labels.tif', target)}"]
    scene = ["dataset=raster", "dataset.task=regression", *(f"dataset.{key}" for key in keys)]
    run = run_own("Bell", tmp_path / "run", *scene)
    with rasterio.open(tmp_path / "run" / "split.tif") as file:
        errors = (target - band)[file.read(1) == 3]
    inside = np.abs(errors) <= norm.ppf(0.75, scale=2)
    assert run.metrics["test"]["coverage_50"] == pytest.approx(inside.mean())
    path = stargeo.predict(run.model, image, tmp_path / "map.tif", quantiles=0.9, exceed=2)
    with rasterio.open(path) as file:
        assert file.descriptions[4:] == ("q_0.9", "p_exceed")
        np.testing.assert_allclose(file.read(5), norm.ppf(0.9, band, 2), atol=1e-4)
        np.testing.assert_allclose(file.read(6), norm.sf(2, band, 2), atol=1e-5)


@pytest.mark.parametrize(
    ("run", "keys", "message"),
    [
        ("nn_gls", {"quantiles": [0.5, 95]}, "between 0 and 1.* 95 does not"),
        ("nn_gls", {"quantiles": "0.5"}, "between 0 and 1"),
        ("nn_gls", {"quantiles": [0.5, 0.50000001]}, "twice"),
        ("nn_gls", {"exceed": np.nan}, "one number"),
        ("ridge", {"exceed": 0}, "exceed needs a method that gives intervals"),
        ("star_gp_classes", {"quantiles": [0.5]}, "quantiles is for values"),
    ],
)
def test_what_cannot_be_given_is_refused_before_the_input_is_read(run, keys, message, tmp_path):
    with pytest.raises(StargeoError, match=message):
        stargeo.predict(SAVED / "format_1" / run, "absent.csv", tmp_path / "new" / "a.csv", **keys)
    assert not list(tmp_path.iterdir())


def test_a_users_method_without_intervals_is_refused(tmp_path):
    with pytest.raises(StargeoError, match="point gives none"):
        run_on("Point", survey(lambda draws: draws), tmp_path / "run", "exceed=1")
    assert not (tmp_path / "run" / "metrics.json").exists()


def test_exactly_our_methods_with_intervals_take_quantiles():
    for expected in SAVED.glob("format_2/*/expected.csv"):
        model = stargeo.load(expected.parent)
        refusal = pytest.raises(StargeoError, match=r"^quantiles")
        with nullcontext() if "sd" in pd.read_csv(expected) else refusal:
            model.asking(Request((0.5,)))
