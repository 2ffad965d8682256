"""Things that look different and are one, and things that look alike and are two."""

import shutil

import geopandas
import numpy as np
import pandas as pd
import pytest
from inputs.tiny import quick, survey
from rasters import read_raster, write_raster

import stargeo
from stargeo import StargeoError
from stargeo.data.raster import loader as raster
from stargeo.data.raster.files import RasterScene
from stargeo.data.splits import draws as splits
from stargeo.data.table import from_frame


def test_a_column_named_like_an_encoded_category_keeps_its_coefficient(tmp_path):
    frame = survey().rename(columns={"a": "soil=clay"})
    frame["soil"] = np.where(frame.index % 2, "clay", "sand")
    frame["value"] = 3 * frame["soil=clay"] + 7 * (frame["soil"] == "clay")
    data = from_frame(frame, target="value")
    run = stargeo.run("method=gwr", "method.bandwidth=150", data=data, folder=tmp_path)
    slopes = pd.read_csv(run.folder / "coefficients.csv").mean()
    assert slopes["coef_soil=clay"] == pytest.approx(3, abs=1e-3)
    gap = slopes["coef_soil=clay (category)"] - slopes["coef_soil=sand"]
    assert gap == pytest.approx(7, abs=1e-3)


def test_a_stray_space_does_not_part_a_group():
    frame = survey(200)
    frame["site"] = [f"farm {row % 20}" for row in frame.index]
    padded = frame.assign(site=frame["site"].mask(frame.index >= 100, frame["site"] + " "))
    clean, untidy = (
        splits.group(from_frame(each, target="value"), "site", 0.2, 0.3, 1.0, 0)
        for each in (frame, padded)
    )
    np.testing.assert_array_equal(untidy, clean)


def stack(path, layers):
    """Write a VRT as `gdalbuildvrt -separate` does, from each file and its nodata value."""
    bands = "".join(
        f'<VRTRasterBand dataType="Int16" band="{number}"><NoDataValue>{nodata}</NoDataValue>'
        f"<SimpleSource><SourceFilename>{file}</SourceFilename></SimpleSource></VRTRasterBand>"
        for number, (file, nodata) in enumerate(layers.items(), start=1)
    )
    height, width = read_raster(next(iter(layers))).shape
    place = "<SRS>EPSG:32611</SRS><GeoTransform>250000,20,0,4050000,0,-20</GeoTransform>"
    size = f'rasterXSize="{width}" rasterYSize="{height}"'
    path.write_text(f"<VRTDataset {size}>{place}{bands}</VRTDataset>")
    return path


def test_each_band_of_a_stack_has_its_own_nodata(tmp_path):
    values = np.array([[0, 255, 7]], np.int16)
    layers = {write_raster(tmp_path / f"{code}.tif", values): code for code in (0, 255)}
    scene = RasterScene([stack(tmp_path / "stack.vrt", layers)])
    read = scene.read(next(scene.grid.windows()))[:, 0]
    np.testing.assert_array_equal(read.T, [[np.nan, 255, 7], [0, np.nan, 7]])


def test_a_run_is_out_of_date_once_a_file_behind_its_stack_changes(tmp_path):
    band = np.random.default_rng(0).integers(1, 99, (12, 12)).astype(np.int16)
    image = stack(tmp_path / "stack.vrt", {write_raster(tmp_path / "band.tif", band): 0})
    labels = write_raster(tmp_path / "labels.tif", (band > 50).astype(np.uint8) + 1)
    words = ["dataset=raster", f"dataset.features={image}", f"dataset.labels={labels}"]

    def is_skipped():
        again = [*words, "method=base", "dataset.genuine=band_1", "overwrite=true"]
        return stargeo.run(*again, folder=tmp_path / "run", resume=True).skipped

    assert [is_skipped(), is_skipped()] == [False, True]
    write_raster(tmp_path / "band.tif", band[::-1])
    assert not is_skipped()


def test_the_training_file_under_another_name_is_no_new_region(tmp_path):
    survey().to_csv(tmp_path / "a.csv", index=False)
    copy = shutil.copy(tmp_path / "a.csv", tmp_path / "copy.csv")
    words = [*quick("base"), "dataset=table", "dataset.target=value"]
    own = [*words, f"dataset.path={tmp_path}/a.csv"]
    first = stargeo.run(*own, folder=tmp_path / "first").folder
    saved = [f"dataset.path={copy}", f"transfer.run={first}"]
    with pytest.raises(StargeoError, match="would now test it"):
        stargeo.run(*words, "transfer=region", *saved, folder=tmp_path / "second")
    with pytest.raises(StargeoError, match="B would be A"):
        stargeo.run(*own, "transfer=region", f"transfer.to={{path:{copy}}}", folder=tmp_path / "b")


def test_a_carried_model_cannot_be_tested_where_it_first_trained(tmp_path):
    for seed, name in enumerate("ab"):
        survey(seed=seed).to_csv(tmp_path / f"{name}.csv", index=False)
    words = [*quick("base"), "dataset=table", "dataset.target=value", "transfer=region"]
    words += [f"dataset.path={tmp_path}/a.csv", "transfer.share=0"]
    there = stargeo.run(*words, f"transfer.to={{path:{tmp_path}/b.csv}}", folder=tmp_path / "there")
    with pytest.raises(StargeoError, match="would now test it"):
        stargeo.run(*words, f"transfer.run={there.folder}", folder=tmp_path / "back")


def test_a_table_is_not_matched_to_unnamed_bands_by_position(tmp_path):
    """A table's features are in alphabetical order, which is not that of the bands."""
    red, nir = np.random.default_rng(0).random((2, 10, 15), np.float32)
    table = survey()[["x", "y"]].assign(red=red.ravel(), nir=nir.ravel(), value=(nir - red).ravel())
    table.to_csv(tmp_path / "a.csv", index=False)
    image = write_raster(tmp_path / "image.tif", np.stack([red, nir]))
    labels = write_raster(tmp_path / "labels.tif", nir - red)
    sources = [
        {"dataset": "table", "path": tmp_path / "a.csv", "target": "value"},
        {"dataset": "raster", "features": image, "labels": labels, "task": "regression"},
    ]
    for a, b in (sources, sources[::-1]):
        words = [f"dataset.{key}={value}" for key, value in a.items() if key != "dataset"]
        to = ",".join(f"{key}:{value}" for key, value in b.items())
        words = [f"dataset={a['dataset']}", *words, "transfer=region", f"transfer.to={{{to}}}"]
        with pytest.raises(StargeoError, match="the same features, under the same names"):
            stargeo.run(*words, *quick("base"), folder=tmp_path / "run")


def test_two_frames_are_not_pooled_as_seeds_of_one(tmp_path):
    for seed in (1, 2):
        data = from_frame(survey(seed=seed), target="value", name=f"farm {seed}")
        stargeo.run("method=ridge", f"seed={seed}", data=data, folder=tmp_path / "runs" / str(seed))
    table = stargeo.compare(tmp_path / "runs", output=str(tmp_path / "table")).table
    assert table[["data", "seeds"]].to_numpy().tolist() == [["farm 1", 1], ["farm 2", 1]]


def test_gaps_among_the_named_classes_of_points_are_no_classes(tmp_path):
    image = write_raster(tmp_path / "image.tif", np.ones((1, 5), np.float32))
    places = geopandas.points_from_xy(250_010 + 20 * np.arange(5), [4_049_990] * 5)
    crops = {"crop": ["corn", "-9999", "rice", "NA", "Corn"]}
    geopandas.GeoDataFrame(crops, geometry=places, crs=32611).to_file(tmp_path / "points.gpkg")
    files = str(image), str(tmp_path / "points.gpkg")
    data = raster.load(*files, "classification", None, None, None, -9999.0, None)
    assert data.classes.names == ["Corn", "corn", "rice"]
    assert data.pixels.tolist() == [0, 2, 4]
