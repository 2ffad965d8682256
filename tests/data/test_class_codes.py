"""One file of labelled points gives the same classes as a table and as labels on imagery."""

import geopandas
import numpy as np
import pytest
from rasters import UTM, two_crops, write_raster

import stargeo
from stargeo.experiment.trial import load_dataset

CASES = {
    "natural order": (
        ["c10", "c2", "Wheat", "barley"],
        {"barley": 1, "c2": 2, "c10": 3, "Wheat": 4},
    ),
    "spelling": (
        ["ma\u00efs", "mai\u0308s", "wet  land", " wet land"],
        {"ma\u00efs": 1, "wet land": 2},
    ),
    "numbers among text": (["10", "9", "9.0", "water"], {"9": 1, "10": 2, "water": 3}),
    "whole numbers": ([212.0, 5.0, 5.0, 40.0], {"5": 5, "40": 40, "212": 212}),
    "a legend with decimals": ([10.1, 2.1, 2.25, 2.5], {"2.1": 1, "2.25": 2, "2.5": 3, "10.1": 4}),
}


@pytest.mark.parametrize(("labels", "expected"), CASES.values(), ids=CASES)
def test_a_table_and_labels_on_imagery_agree(tmp_path, labels, expected):
    imagery = write_raster(tmp_path / "bands.tif", two_crops(8, 40)[0])
    steps = np.arange(40)
    points = geopandas.points_from_xy(*UTM["transform"] @ (steps + 0.5, steps // 5 + 0.5))
    columns = {"crop": labels * 10, "height": np.sin(steps)}
    geopandas.GeoDataFrame(columns, geometry=points, crs=UTM["crs"]).to_file(
        path := tmp_path / "labels.gpkg"
    )
    routes = (
        ["dataset=table", f"dataset.path={path}"],
        ["dataset=raster", f"dataset.features={imagery}", f"dataset.labels={path}"],
    )
    shared = "dataset.target=crop", "dataset.task=classification"
    table, scene = (load_dataset(stargeo.compose(*route, *shared)) for route in routes)
    for data in table, scene:
        assert list(zip(data.classes.names, data.classes.codes, strict=True)) == [*expected.items()]
    assert table.target.tolist() == scene.target.tolist()
