"""Awkward imagery and labels, for training and for prediction."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from inputs.tiny import METHODS, config_of, fit, quick, survey
from pyproj import Transformer
from rasters import UTM, read_raster, two_crops, write_raster

import stargeo
from stargeo import StargeoError
from stargeo.data.raster import loader as raster
from stargeo.data.splits.roles import Role
from stargeo.experiment.trial import Log, load_and_fit

BANDS, LABELS = two_crops(12, 16)
FLOATS = BANDS.astype(np.float32)
DEFAULTS = dict.fromkeys(["target", "steps", "nodata", "label_nodata", "class_names"])
POINTS = geopandas.GeoDataFrame(
    {"crop": ["rice", "oats"] * 8},
    geometry=shapely.points(250_010 + 20 * np.arange(16), 4_049_990),
    crs=UTM["crs"],
)


def trained(folder, bands=BANDS, labels=LABELS, method="base", **settings):
    """Fit to arrays, or to the files that stand in for them."""
    files = [
        write_raster(folder / name, given) if isinstance(given, np.ndarray) else given
        for name, given in (("image.tif", bands), ("labels.tif", labels))
    ]
    data = raster.load(*files, **DEFAULTS | {"task": "classification"} | settings)
    return load_and_fit(config_of(method), Log(), data)


def with_first_row(values, code):
    values = values.copy()
    values[..., 0, :] = code
    return values


@pytest.mark.parametrize(
    "where",
    [
        {"transform": UTM["transform"] @ Affine.rotation(30)},
        {"transform": Affine(20, 0, 250_000, 0, 20, 4_000_000)},
        {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 179.9, 0, -0.01, 70)},
    ],
    ids=["rotated", "south up", "degrees over the date line"],
)
def test_any_grid_is_mapped_as_it_lies(where, tmp_path):
    image = write_raster(tmp_path / "image.tif", FLOATS / 1e4, **where)
    labels = write_raster(tmp_path / "labels.tif", LABELS, **where)
    words = ["dataset=raster", f"dataset.features={image}", f"dataset.labels={labels}"]
    run = stargeo.run(*words, *quick("star_h"), "training.epochs=30", folder=tmp_path / "run")
    with rasterio.open(run.folder / "predictions.tif") as file:
        assert file.transform == where["transform"]
        np.testing.assert_array_equal(file.read(1), LABELS)
    regions = geopandas.read_file(run.folder / "partitions.gpkg").union_all()
    corners = [where["transform"] @ (col, row) for col in (0.5, 15.5) for row in (0.5, 11.5)]
    assert regions.intersects(shapely.points(corners)).all()


@pytest.mark.parametrize("method", METHODS)
def test_regression_on_a_raster_agrees_with_its_pixels_as_a_table(method, tmp_path):
    heights = FLOATS[0] / 7 + np.arange(16, dtype=np.float32)
    model = trained(
        tmp_path, with_first_row(FLOATS, np.nan), heights, method, task="regression"
    ).model
    with rasterio.open(
        stargeo.predict(model, tmp_path / "image.tif", tmp_path / "map.tif")
    ) as file:
        mapped = dict(zip(file.descriptions, file.read(), strict=True))
    pixels = {"x": 250_010 + 20 * np.arange(16), "y": 4_049_930}
    table = stargeo.predict(
        model, pd.DataFrame(pixels).assign(band_1=BANDS[0, 3], band_2=BANDS[1, 3])
    )
    assert ("sd" in mapped) == ("sd" in table)
    for name, layer in mapped.items():
        assert np.isnan(layer[0]).all()
        np.testing.assert_allclose(layer[3], table[name], rtol=1e-5)


def test_a_tables_run_maps_named_bands_in_any_crs(tmp_path):
    frame = survey().assign(x=lambda f: f.x + 250_000, y=lambda f: f.y + 4_049_300)
    frame = frame.rename(columns={"a": "t1_red", "b": "t2_red"}).assign(week=frame.index % 3)
    model = fit("nn_gls", frame, crs=UTM["crs"], time="week", steps=2).model
    lon, lat = Transformer.from_crs(UTM["crs"], 4326, always_xy=True).transform(250_100, 4_049_900)
    where = {"crs": "EPSG:4326", "transform": Affine(3e-4, 0, lon, 0, -3e-4, lat)}
    first, second = (FLOATS - 2500) / 500
    pixels = {"x": lon + 3e-4 * (np.arange(16) + 0.5), "y": lat - 1.5e-4}
    table = pd.DataFrame(pixels).assign(t1_red=first[0], t2_red=second[0])
    wanted = stargeo.predict(model, table, crs="EPSG:4326")["prediction"]
    stack = write_raster(
        tmp_path / "all.tif", np.stack([second, first]), ["T2 red", "t1_red"], **where
    )
    layers = [write_raster(tmp_path / "t2_red.tif", second, **where)]
    layers += [write_raster(tmp_path / "t1_red.tif", first, **where)]
    for index, source in enumerate([stack, layers]):
        mapped = read_raster(stargeo.predict(model, source, tmp_path / f"{index}.tif"))
        np.testing.assert_allclose(mapped[0], wanted, atol=1e-5)

    with pytest.raises(StargeoError, match="has the bands band_1, and the run needs red"):
        stargeo.predict(model, write_raster(tmp_path / "plain.tif", FLOATS), tmp_path / "map.tif")
    with pytest.raises(StargeoError, match=r"all\.tif is in degrees.*dataset\.crs"):
        stargeo.predict(fit("ridge", frame.drop(columns="week")).model, stack, tmp_path / "map.tif")
    # Part of the equator lies beyond the reach of one UTM zone.
    globe = where | {"transform": Affine(22.5, 0, -180, 0, -1, 6)}
    world = write_raster(
        tmp_path / "world.tif", np.stack([first, second]), ["t1_red", "t2_red"], **globe
    )
    assert 0 < np.isnan(read_raster(stargeo.predict(model, world, tmp_path / "map.tif"))).mean() < 1


def test_fill_values_are_never_data(tmp_path):
    lowest = np.finfo(float).min
    doubles = write_raster(tmp_path / "d.tif", with_first_row(BANDS / 1.0, lowest), nodata=lowest)
    for bands in (with_first_row(FLOATS, -3.4028235e38), doubles):
        trial = trained(tmp_path, bands)
        assert not np.isin(trial.roles[:16], [Role.TRAIN, Role.VAL]).any()
        np.testing.assert_allclose(trial.model.preprocessor.offset, 2500, atol=150)
    labels = with_first_row((FLOATS[0] - FLOATS[1]) / 7 + np.arange(16) * 9, 9.96921e36)
    assert trained(tmp_path, labels=labels, task="regression").data.left_out == {"no label": 16}


def test_a_label_rasters_scale_is_applied(tmp_path):
    with rasterio.open(write_raster(tmp_path / "ndvi.tif", BANDS[0]), "r+") as file:
        file.scales, file.offsets = [1e-4], [-0.1]
    data = trained(tmp_path, labels=tmp_path / "ndvi.tif", task=None, genuine="band_1").data
    np.testing.assert_allclose(data.target, BANDS[0].ravel() / 1e4 - 0.1, rtol=1e-5)


def test_wild_values_at_prediction(tmp_path):
    model = trained(tmp_path).model

    def mapped(bands, **settings):
        image = write_raster(tmp_path / "new.tif", bands)
        output = stargeo.predict(model, image, tmp_path / "map.tif", overwrite=True, **settings)
        return read_raster(output)

    wanted = with_first_row(mapped(FLOATS), 0)
    np.testing.assert_array_equal(mapped(with_first_row(FLOATS, 3e38)), wanted)
    with pytest.raises(StargeoError, match=r"'band_1' holds -9999.*add nodata=-9999"):
        mapped(with_first_row(BANDS, -9999))
    np.testing.assert_array_equal(mapped(with_first_row(BANDS, -9999), nodata=-9999), wanted)
    for factor in (1e-4, 1e4):
        with pytest.raises(StargeoError, match="extrapolate="):
            mapped(FLOATS * factor)


def test_prediction_refuses_what_it_would_misread(tmp_path):
    model = trained(tmp_path, np.concatenate([BANDS] * 3), steps=3).model
    three = write_raster(tmp_path / "three.tif", np.stack([*BANDS, BANDS[0]]))
    two = write_raster(tmp_path / "two.tif", BANDS)
    (tmp_path / "folder.tif").mkdir()
    for source, output, settings, message in [
        ([three, three], "map.tif", {}, r"2 files of 3 band\(s\).*do not make 3 steps of 2"),
        ([two, two], "map.tif", {}, r"needs 3 step\(s\) of 2 band\(s\)"),
        ([two] * 3, "map.tif", {"crs": "EPSG:5070"}, r"crs differs from the CRS that .*two\.tif"),
        ([two] * 3, "folder.tif", {"overwrite": True}, "is a folder"),
    ]:
        with pytest.raises(StargeoError, match=message):
            stargeo.predict(model, source, tmp_path / output, **settings)
    assert not (tmp_path / "map.tif").exists()


def cut(path, share=0.6):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    return path


def test_broken_imagery_and_labels_are_refused_by_name(tmp_path, capfd):
    def saved(name, values=BANDS, **profile):
        return write_raster(tmp_path / name, values, **profile)

    shifted = {"transform": UTM["transform"] @ Affine.translation(1, 0)}
    POINTS.to_file(tmp_path / "cut.gpkg")
    POINTS.to_file(tmp_path / "cut.shp")
    POINTS[["geometry"]].to_file(tmp_path / "bare.gpkg")
    POINTS.set_crs(4326, allow_override=True).to_file(tmp_path / "metres.geojson")
    POINTS.to_csv(tmp_path / "points.csv")
    for bands, labels, message in [
        (cut(saved("a.tif")), LABELS, "a.tif is cut short"),
        (cut(saved("b.tif", np.stack([LABELS] * 4))), LABELS, "b.tif is cut short"),
        (BANDS, cut(saved("c.tif", BANDS[0], **shifted)), "c.tif is cut short"),
        (cut(saved("d.tif"), 0), LABELS, "d.tif is not a readable raster"),
        (saved("e.tif", crs="EPSG:4326"), LABELS, "e.tif is in degrees.*beyond 90"),
        (BANDS.astype(np.complex64), LABELS, "image.tif holds complex numbers"),
        (FLOATS * np.nan, LABELS, "no training pixel of image.tif holds data"),
        (BANDS, LABELS * 0 + 3, "labels.tif has one class"),
        (BANDS, cut(tmp_path / "cut.gpkg"), "cut.gpkg is damaged"),
        (BANDS, cut(tmp_path / "cut.shp"), "cut.shp is damaged"),
        (BANDS, tmp_path / "bare.gpkg", "bare.gpkg have no columns"),
        (BANDS, tmp_path / "metres.geojson", "metres.geojson is in degrees"),
        (BANDS, tmp_path / "points.csv", "points.csv holds no shapes"),
    ]:
        with pytest.raises(StargeoError, match=message):
            trained(tmp_path, bands, labels)
    assert capfd.readouterr().err == ""


def test_no_layer_or_shape_is_dropped_silently(tmp_path):
    POINTS.to_file(tmp_path / "two.gpkg", layer="all")
    holed = POINTS.set_geometry(POINTS.geometry.mask(POINTS.index < 3))
    holed.to_file(tmp_path / "two.gpkg", layer="holed")
    with pytest.raises(StargeoError, match=r"'all', 'holed': choose one with dataset\.layer"):
        trained(tmp_path, labels=tmp_path / "two.gpkg")
    data = trained(tmp_path, labels=tmp_path / "two.gpkg", layer="holed").data
    assert (len(data.target), data.left_out["rows without a shape"]) == (13, 3)
