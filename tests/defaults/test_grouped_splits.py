"""By default, near-copies of a test row never train, and every class does."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from rasters import UTM, write_raster

import stargeo
from stargeo import StargeoError
from stargeo.data.splits import draws as splits
from stargeo.data.splits.folds import kfold
from stargeo.data.splits.groups import with_groups
from stargeo.data.splits.roles import Role, deal_by_class
from stargeo.data.table import from_frame
from stargeo.experiment.evaluation import evaluate
from stargeo.experiment.trial import Log, load_and_fit, load_dataset

SIDE, PITCH = 5, 8  # pixels: of a polygon, and from one to the next


def polygon_scene(folder, classes, as_raster=False, signal=0.0):
    """Write noisy imagery in which each polygon has a look of its own. Return the overrides."""
    random, per_row = np.random.default_rng(0), int(np.ceil(np.sqrt(len(classes))))
    bands = random.normal(size=(3, per_row * PITCH, per_row * PITCH))
    labels, boxes = np.zeros(bands.shape[1:], np.uint8), []
    for number, label in enumerate(classes):
        row, col = PITCH * np.array(divmod(number, per_row))
        inside = np.s_[row : row + SIDE, col : col + SIDE]
        bands[:, *inside] += random.normal(0, 2, (3, 1, 1)) + signal * label
        labels[inside] = label
        corners = UTM["transform"] @ (col, row + SIDE), UTM["transform"] @ (col + SIDE, row)
        boxes.append(shapely.box(*corners[0], *corners[1]))
    write_raster(folder / "image.tif", bands.astype(np.float32))
    path = folder / ("labels.tif" if as_raster else "labels.gpkg")
    if as_raster:
        write_raster(path, labels, nodata=0)
    else:
        geopandas.GeoDataFrame({"crop": classes}, geometry=boxes, crs=UTM["crs"]).to_file(path)
    files = f"dataset.features={folder / 'image.tif'}", f"dataset.labels={path}"
    return ["dataset=raster", *files, "dataset.task=classification"]


def visits(kind, n_sites=100, n_visits=8):
    """Return noise: a target and features that are each site's own, and unrelated."""
    random = np.random.default_rng(1)
    sites = pd.DataFrame(random.normal(size=(n_sites, 3)), columns=["a", "b", "value"])
    sites[["x", "y"]] = random.uniform(0, 10_000, (n_sites, 2))
    frame = sites.loc[sites.index.repeat(n_visits)]
    if kind != "duplicates":
        frame[["a", "b", "value"]] += random.normal(0, 0.03, (len(frame), 3))
    if kind != "revisits":
        spread = 5 if kind == "GPS error" else 400
        frame[["x", "y"]] += random.normal(0, spread, (len(frame), 2))
    return frame.assign(plot_id=frame.index) if kind == "plot IDs" else frame


def scores(folder, *words, data=None):
    trial = load_and_fit(stargeo.compose(*words), Log(), data)
    return evaluate(trial).scores(Role.TEST)


def is_whole(roles, groups):
    used = roles != Role.UNUSED
    return pd.Series(roles[used]).groupby(np.asarray(groups)[used]).nunique().max() == 1


@pytest.mark.parametrize(
    ("method", "as_raster"), [("star_gp", False), ("star_gp", True), ("boosting", False)]
)
def test_noise_in_polygons_scores_at_chance(tmp_path, method, as_raster):
    classes = np.random.default_rng(0).permutation(100) % 4 + 1
    words = [*polygon_scene(tmp_path, classes, as_raster), f"method={method}"]
    assert all(stage["accuracy"] < 0.45 for stage in scores(tmp_path, *words).values())


def test_single_pixels_would_score_far_above_it(tmp_path):
    words = polygon_scene(tmp_path, np.random.default_rng(0).permutation(100) % 4 + 1)
    assert scores(tmp_path, *words, "method=star_gp", "split=random")["STAR-GP"]["accuracy"] > 0.9


@pytest.mark.parametrize("kind", ["revisits", "duplicates", "GPS error", "plot IDs"])
def test_noise_at_repeated_sites_scores_at_chance(tmp_path, kind):
    frame = visits(kind)
    data = from_frame(frame.reset_index(drop=True), target="value")
    for roles in (
        splits.auto(data, 0.2, 0.2, 1, 0),
        splits.block(data, 0.2, 0.2, None, 1, 0),
        kfold(data, 4, 1, None, 0, 0.2, 1, 0),
    ):
        assert is_whole(roles, frame.index)
    for method in ("boosting", "star_h"):
        assert all(s["r2"] < 0.15 for s in scores(tmp_path, f"method={method}", data=data).values())


@pytest.mark.parametrize("seed", range(5))
def test_scattered_points_and_alike_categories_are_not_grouped(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((400, 2)), columns=["x", "y"])
    frame = frame.assign(soil=random.choice(list("abcde"), 400), z=random.choice(list("pq"), 400))
    data = from_frame(frame, target="z")
    assert with_groups(data).groups is None
    np.testing.assert_array_equal(*(s(data, 0.2, 0.2, 1, 0) for s in (splits.auto, splits.random)))


@pytest.mark.parametrize("seed", range(20))
def test_every_class_trains_and_is_tested_if_it_has_two_groups(seed):
    random = np.random.default_rng(seed)
    n_groups = np.array([3, *random.integers(1, 8, 5)])
    groups = np.arange(n_groups.sum()).repeat(random.integers(1, 50, n_groups.sum()))
    labels = np.arange(6).repeat(n_groups)[groups]
    roles = deal_by_class(groups, labels, 0.2, 0.2, seed, "groups")
    assert is_whole(roles, groups)
    for role, least in (Role.TRAIN, 1), (Role.TEST, 2), (Role.VAL, 3):
        assert set(labels[roles == role]) == set(np.flatnonzero(n_groups >= least))


@pytest.mark.parametrize("seed", range(4))
def test_blocks_and_folds_keep_polygons_whole_and_train_rare_classes(tmp_path, seed):
    classes = np.ones(36, int)
    classes[[0, 35]], classes[[5, 30]], classes[10:20] = 2, 3, 4
    data = load_dataset(stargeo.compose(*polygon_scene(tmp_path, classes)))
    polygons = data.groups
    folds = [kfold(data, 3, fold, None, None, 0.2, 1, seed) for fold in (1, 2, 3)]
    for roles in (splits.block(data, 0.3, 0.3, 70, 1, seed), *folds):
        assert is_whole(roles, polygons)
        assert set(data.target[roles == Role.TRAIN]) == {0, 1, 2, 3}
    assert (sum(roles == Role.TEST for roles in folds) == 1).all()


def test_folds_take_a_column_of_groups():
    frame = visits("revisits").assign(year=np.arange(800) % 8)
    data = from_frame(frame.reset_index(drop=True), target="value")
    folds = [kfold(data, 4, fold, None, None, 0.2, 1, 0, "year") for fold in range(1, 5)]
    assert all(is_whole(roles, frame.year) and (roles > 0).all() for roles in folds)
    assert (sum(roles == Role.TEST for roles in folds) == 1).all()


def test_a_class_with_one_polygon_is_named_beside_the_scores(tmp_path):
    words = polygon_scene(tmp_path, [1] * 6 + [2] * 6 + [7], signal=5)
    with pytest.warns(stargeo.StargeoWarning, match="not tested: '7'"):
        run = stargeo.run(*words, "method=base", folder=tmp_path / "run")
    assert "not tested: '7'" in run.table
    assert "Not tested: &#39;7&#39;" in (run.folder / "report.html").read_text()


def test_one_polygon_of_each_class_cannot_be_scored(tmp_path):
    with pytest.raises(StargeoError, match=r"3 groups \(polygons\).*split=random"):
        scores(tmp_path, *polygon_scene(tmp_path, [1, 2, 3]))


def test_a_polygon_off_the_imagery_takes_no_role_from_its_class(tmp_path):
    words = polygon_scene(tmp_path, [2] * 3 + [1] * 7 + [2] * 2 + [1] * 4, signal=5)
    bands = np.random.default_rng(0).normal(size=(3, 32, 32)).astype(np.float32)
    bands[:, :PITCH, : 3 * PITCH] = np.nan
    write_raster(tmp_path / "image.tif", bands)
    for seed in range(4):
        trial = load_and_fit(stargeo.compose(*words, "method=base", f"split.seed={seed}"), Log())
        roles = trial.roles[(trial.data.target == 1) & (trial.data.pixels >= PITCH * 32)]
        assert [(roles == role).sum() for role in (Role.TRAIN, Role.TEST)] == [SIDE**2] * 2
