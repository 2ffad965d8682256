"""Faults that lie just beside the plain cases of the other files here, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from rasters import write_raster

import stargeo
from stargeo import StargeoError
from stargeo.data.checks.ranges import Ranges
from stargeo.data.nodata import fill_value
from stargeo.data.splits.groups import with_groups
from stargeo.data.splits.roles import Role
from stargeo.data.table import from_frame
from stargeo.experiment.evaluation import evaluate
from stargeo.experiment.trial import Log, load_and_fit, load_dataset


def visited_sites(visits, gps_error):
    """Return each row's site, and rows whose features and target barely vary within a site."""
    random, site = np.random.default_rng(0), np.repeat(range(len(visits)), visits)
    values = random.normal(size=(len(visits), 5))[site] + random.normal(0, 0.01, (len(site), 5))
    frame = pd.DataFrame(values, columns=[*"abcd", "value"])
    places = random.uniform(0, 10_000, (len(visits), 2))[site]
    frame[["x", "y"]] = places + random.normal(0, gps_error, places.shape)
    return site, frame


def table(frame):
    return from_frame(frame, target="value", task="regression")


@pytest.mark.parametrize(
    ("visits", "gps_error", "is_named"),
    [([120] + [4] * 99, 3, False), ([25] * 8, 3, True), ([8] * 100, 60, False)],
    ids=["one busy site", "few sites", "wide scatter"],
)
def test_visits_to_a_site_are_one_group(visits, gps_error, is_named):
    site, frame = visited_sites(visits, gps_error)
    groups = with_groups(table(frame.assign(site_id=site) if is_named else frame)).groups
    assert groups.max() + 1 >= 0.9 * len(visits)  # Few groups join sites, and few divide one.
    assert len(set(zip(site, groups, strict=True))) <= 1.1 * len(visits)


def test_smooth_features_on_scattered_points_make_no_groups():
    frame = visited_sites([1] * 600, 0)[1]
    frame = frame.assign(a=np.sin(frame.x / 3000), b=np.cos(frame.y / 2000)).drop(columns=[*"cd"])
    assert with_groups(table(frame)).groups is None


def test_the_names_of_sites_are_no_feature():
    site, frame = visited_sites([5] * 30, 0)
    data = table(frame.assign(station=[f"S{number}" for number in site]))
    assert list(data.features) == [*"abcd"]


def test_gwr_counts_a_site_once():
    _, frame = visited_sites([8] * 100, 0)
    data = table(frame.assign(value=frame.value + 2 * frame.a))
    rmse = {}
    for method in "gwr", "ridge":
        outcome = evaluate(load_and_fit(stargeo.compose(f"method={method}"), Log(), data))
        [scores] = outcome.scores(Role.TEST).values()
        rmse[method] = scores["rmse"]
    assert rmse["gwr"] < 1.15 * rmse["ridge"]


def load_labels(folder, labels, *overrides):
    write_raster(folder / "image.tif", np.random.default_rng(0).normal(size=(2, 60, 60)))
    write_raster(folder / "labels.tif", labels.astype(np.uint8))
    files = f"dataset.features={folder / 'image.tif'}", f"dataset.labels={folder / 'labels.tif'}"
    config = stargeo.compose("dataset=raster", "dataset.task=classification", *files, *overrides)
    return load_dataset(config)


FIELDS = np.random.default_rng(0).integers(1, 5, (6, 6)).repeat(10, 0).repeat(10, 1)


def test_stray_pixels_leave_fields_whole(tmp_path):
    is_stray = np.random.default_rng(1).random(FIELDS.shape) < 0.02
    data = with_groups(load_labels(tmp_path, np.where(is_stray, FIELDS % 4 + 1, FIELDS)))
    assert np.median(np.bincount(data.groups)[data.groups]) >= 90


def test_any_prevailing_code_apart_may_be_a_background(tmp_path):
    is_drawn = np.tile(np.pad(np.ones((5, 5), bool), (2, 3)), (6, 6))
    with pytest.raises(StargeoError, match="label_nodata=9"):
        load_labels(tmp_path, np.where(is_drawn, FIELDS, 9))


def test_pure_blue_in_a_picture_is_a_class(tmp_path):
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]])
    data = load_labels(tmp_path, colours[FIELDS - 1].transpose(2, 0, 1), "dataset.label_nodata=0")
    assert len(data.classes.names) == 3


COVERS = np.array([[400, 600, 400, 3500], [900, 1100, 1300, 2200], [300, 400, 200, 100]])


def pixels(covers, seed):
    random = np.random.default_rng(seed)
    values = random.normal(random.choice(covers, 900), 60).clip(1)
    return values[:, None]


@pytest.mark.parametrize(
    ("bands", "factor", "offset"), [(4, 0.0255, 0), (4, 0.1, 0), (4, 2.5, 0), (2, 1, 1000)]
)
def test_other_units_within_the_range_are_found(bands, factor, offset):
    covers, judged = COVERS[:, -bands:], np.ones(bands, bool)
    ranges = Ranges.of(pixels(covers, 0))
    assert ranges.mismatch(pixels(covers, 1) * factor + offset, judged)
    for cover in covers:  # A part of the scene with one land cover is in the same units.
        assert not ranges.mismatch(pixels(cover[None], 1), judged)


def test_full_cover_is_no_fill_value():
    assert fill_value(np.r_[np.arange(20.0).repeat(5), [100] * 30]) is None
