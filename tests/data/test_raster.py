import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer
from rasterio.windows import Window
from rasters import UTM, read_raster, two_crops, write_raster

import stargeo
from stargeo import StargeoError
from stargeo.experiment.trial import load_dataset

QUICK = ["dataset=raster", "method=base", "model.depth=1", "model.width=8", "training.epochs=3"]


def load(features, labels, *overrides):
    words = [f"dataset.features={features}", f"dataset.labels={labels}", *overrides]
    return load_dataset(stargeo.compose(*QUICK, *words))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two dates with clouds. Row 0 is cloudy on both, and row 1 has no labels."""
    folder = tmp_path_factory.mktemp("données = 1")
    bands, labels = two_crops()
    labels[1] = 0
    dates = [bands.copy(), bands.copy()]
    dates[0][:, :10], dates[1][:, 0] = -9999, -9999
    paths = [
        write_raster(folder / f"{i}.tif", d, ["red", "nir"], nodata=-9999)
        for i, d in enumerate(dates)
    ]
    write_raster(folder / "labels.tif", labels, nodata=0)
    words = [
        f"dataset.features=['{paths[0]}','{paths[1]}']",
        f"dataset.labels={folder / 'labels.tif'}",
    ]
    return stargeo.run(*QUICK, *words, "dataset.class_names={5:Soy}", folder=folder / "run")


def test_the_map_is_on_the_inputs_grid_with_its_codes(run):
    with rasterio.open(run.folder / "predictions.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (UTM["crs"], UTM["transform"], 0)
        assert file.colormap(1)[5] != file.colormap(1)[212]
        predicted = file.read(1)
    assert (predicted[1:] == two_crops()[1][1:]).all()
    assert not predicted[0].any()
    assert "<Category>Soy</Category>" in (run.folder / "predictions.tif.aux.xml").read_text()
    assert (read_raster(run.folder / "confidence.tif")[1:] >= 50).all()


def test_every_pixel_is_accounted_for(run):
    record = json.loads((run.folder / "run.json").read_text())
    assert record["rows_left_out"] == {"no label": 300, "no data in any band or date": 300}
    counts = np.bincount(read_raster(run.folder / "split.tif").ravel())
    assert counts.tolist() == [600, *record["rows"].values()]


def test_prediction_takes_a_stack_reordered_bands_or_a_table(run, tmp_path):
    bands, labels = two_crops()
    stack = write_raster(tmp_path / "stack.tif", np.concatenate([bands, bands]))
    swapped = write_raster(tmp_path / "swapped.tif", bands[::-1], ["NIR", "red"])
    for index, source in enumerate([stack, [swapped, swapped]]):
        assert (
            read_raster(stargeo.predict(run.folder, source, tmp_path / f"{index}.tif")) == labels
        ).all()
    red, nir = bands[:, 5]
    frame = pd.DataFrame(
        {"x": 250_010, "y": 4e6, "t01_red": red, "t01_nir": nir, "t02_nir": nir, "t02_red": red}
    )
    assert ((stargeo.predict(run.folder, frame)["prediction"] == "Soy") == (labels[5] == 5)).all()


def test_prediction_refuses_other_imagery_and_keeps_files(run, tmp_path):
    bands, _ = two_crops()
    one = write_raster(tmp_path / "one.tif", bands, ["red", "swir"])
    for source, output, message in [
        (one, "out.tif", r"needs 2 step\(s\) of 2 band\(s\), and the input has 2"),
        ([one, one], "out.tif", "has the bands red, swir, and the run needs red, nir"),
        ([one, one], "one.tif", "is an input"),
    ]:
        with pytest.raises(StargeoError, match=message):
            stargeo.predict(run.folder, source, tmp_path / output, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["one.tif"]


def test_albers_labels_align_with_utm_imagery(tmp_path):
    to_albers = Transformer.from_crs(UTM["crs"], 5070, always_xy=True)
    west, north = np.floor(np.array(to_albers.transform(250_000, 4_050_000)) / 300) * 300 + [
        -600,
        600,
    ]
    board = (1 + np.add.outer(np.arange(90) // 10, np.arange(90) // 10) % 2).astype(np.uint8)
    albers = {"crs": "EPSG:5070", "transform": Affine(30, 0, west, 0, -30, north)}
    image = write_raster(tmp_path / "image.tif", two_crops(80, 200)[0])
    data = load(image, write_raster(tmp_path / "labels.tif", board, **albers))
    x, y = to_albers.transform(*data.coords.T)
    assert data.classes.codes == [1, 2]  # Pixels beyond the labels are not class 0.
    assert 0 < data.left_out["no label"] < 80 * 200
    assert (data.target == ((x - west) // 300 + (north - y) // 300) % 2).mean() > 0.999


def test_polygons_and_points_label_pixels(tmp_path):
    image = write_raster(tmp_path / "image.tif", two_crops()[0])

    def box(first, last):
        return shapely.box(250_000 + 20 * first, 4_049_960, 250_000 + 20 * last, 4_050_000)

    shapes = [box(0, 5), box(4, 10), shapely.Point(250_410, 4_049_890), box(900, 905)]
    frame = geopandas.GeoDataFrame(
        {"Crop": ["rice", "oats", "rice", "oats"], "id": range(4)}, geometry=shapes, crs=UTM["crs"]
    )
    frame.to_crs(4326).to_file(tmp_path / "fields.gpkg")
    data = load(image, tmp_path / "fields.gpkg", "dataset.target=crop")
    found = dict(zip(data.pixels, np.array(data.classes.names)[data.target], strict=True))
    wanted = {
        row * 300 + col: "rice" if col < 4 else "oats"
        for row in (0, 1)
        for col in range(10)
        if col != 4
    }
    assert found == wanted | {5 * 300 + 20: "rice"}
    assert data.left_out["pixels under shapes that disagree"] == 2
    assert data.left_out["shapes that label no pixel"] == 1
    assert set(data.column("id")) == {0, 1, 2}


def test_bad_rasters_are_refused_by_name(tmp_path):
    bands, labels = two_crops()
    image = write_raster(tmp_path / "image.tif", bands)
    away = write_raster(tmp_path / "away.tif", labels, transform=Affine(20, 0, 0, 0, -20, 0))
    (tmp_path / "text.tif").write_text("no raster")
    heights = write_raster(tmp_path / "heights.tif", bands[0] / 7)
    for features, labels, message in [
        (image, away, "no label of .*away.tif falls on the imagery"),
        (tmp_path / "text.tif", away, "text.tif is not a readable raster"),
        (image, image, "a label cannot be a feature"),
    ]:
        with pytest.raises(StargeoError, match=message):
            load(features, labels)
    with pytest.raises(StargeoError, match=r"set dataset\.task=regression"):
        load(image, heights, "dataset.task=classification")
    with pytest.raises(StargeoError, match=r"heights.tif has 1 band\(s\)"):
        load(f"[{image},{heights}]", away, "dataset.steps=2")


def test_a_simulated_scene_is_the_same_in_any_window():
    scene = load_dataset(stargeo.compose("dataset.size=70")).scene
    whole = scene.read(Window(0, 0, 70, 70)).reshape(70, 70, 12, 10)
    np.testing.assert_array_equal(
        scene.read(Window(9, 21, 30, 5)), whole[21:26, 9:39].reshape(-1, 12, 10)
    )
    assert 0.03 < np.isnan(whole).mean() < 0.2
