"""Work is reused if, and only if, its input files and the user's code are as they were."""

import importlib
import subprocess
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from defaults.quick_runs import RIDGE, TABLE, sites  # noqa: F401

import stargeo
from stargeo import StargeoError
from stargeo.storage.fingerprints import run_fingerprint
from stargeo.storage.own_code import own_code_digest

VALUES = np.random.default_rng(0).random((1, 20, 20), np.float32)
SCENE = ["dataset=raster", "dataset.features=image.tif", "dataset.labels=labels.tif"]
NET = """
import torch

SLOPE = 1.0

class Net(torch.nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.first, self.last = torch.nn.Linear(n_features, 8), torch.nn.Linear(8, 1)

    def forward(self, rows):
        return self.last(torch.relu(SLOPE * self.first(rows)))
"""
# Like a GIS, it keeps the file open, so that its edits stay in sites.gpkg-wal.
EDITOR = """
import sqlite3, sys
file = sqlite3.connect("sites.gpkg", isolation_level=None)
for statement in sys.stdin:
    print(file.execute(statement).fetchall(), flush=True)
"""
EDITS = [NET.replace("relu", "tanh"), NET.replace("1.0", "2.0")]
OWN = [*TABLE, "method=base", "training.epochs=40", "model._target_=my_net.Net", "overwrite=true"]


def write(name, values=VALUES, **options):
    place = {"crs": "EPSG:32611", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    shape = {"count": 1, "height": 20, "width": 20, "dtype": "float32"}
    with rasterio.open(name, "w", **{"driver": "GTiff"} | place | shape | options) as file:
        file.write(values)


def rewrite(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def rmse(*words, **options):
    return stargeo.run(*words, **options).metrics["test"]["rmse"]


@pytest.mark.parametrize(
    "word",
    [
        "dataset.features=[image.tif,other.tif]",
        "dataset.labels=other.tif",
        "split=group split.column=other.tif",
        "transfer=region transfer.to={labels:other.tif}",
        "transfer=region transfer.to={dataset:raster,features:other.tif,labels:labels.tif}",
    ],
)
def test_a_sidecar_counts_when_it_comes_changes_and_goes(word):
    write("other.tif")
    config, sidecar = stargeo.compose(*SCENE, *word.split()), Path("other.tif.aux.xml")
    found = [run_fingerprint(config)]
    for code in (1, 2):
        band = f'<PAMRasterBand band="1"><NoDataValue>{code}</NoDataValue></PAMRasterBand>'
        sidecar.write_text(f"<PAMDataset>{band}</PAMDataset>")
        found.append(run_fingerprint(config))
    sidecar.unlink()
    assert len(set(found)) == 3
    assert run_fingerprint(config) == found[0]


@pytest.mark.parametrize(
    ("name", "options", "sidecar", "old", "new"),
    [
        ("a.img", {"driver": "ENVI"}, "a.hdr", "byte order = 0", "byte order = 1"),
        ("a.tif", {"tfw": "yes", "profile": "baseline"}, "a.tfw", "500005", "500015"),
        ("a.asc", {"driver": "AAIGrid"}, "a.prj", "-117", "-111"),
    ],
)
def test_headers_count(name, options, sidecar, old, new):
    write(name, **options)
    Path(f"{name}.aux.xml").unlink(missing_ok=True)
    config = stargeo.compose(*SCENE, f"dataset.features={name}")
    before = run_fingerprint(config)
    rewrite(sidecar, old, new)
    assert run_fingerprint(config) != before


def test_the_polygons_of_a_method_count_with_their_crs():
    shapes = geopandas.GeoSeries.from_xy([0, 5], [0, 0], crs=32611).buffer(1)
    shapes.to_file("zones.shp")
    config = stargeo.compose("method.polygons=zones.shp")
    before = run_fingerprint(config)
    rewrite("zones.prj", "-117", "-111")
    assert run_fingerprint(config) != before


def test_labels_behind_nested_vrts_are_read_again():
    write("image.tif")
    truth = 3 * VALUES + np.random.default_rng(1).random(VALUES.shape, np.float32)
    write("truth.tif", truth)
    rasterio.shutil.copy("truth.tif", "inner.vrt", driver="VRT")
    Path("outer.vrt").write_text(Path("inner.vrt").read_text().replace("truth.tif", "inner.vrt"))
    words = [*SCENE, "dataset.labels=outer.vrt", "dataset.task=regression", "method=ridge"]
    options = {"folder": "run", "stages": "stages", "resume": True}
    first = stargeo.run(*words, **options)
    assert stargeo.run(*words, **options).skipped
    write("truth.tif", 10 * truth)
    expected = 10 * first.metrics["test"]["rmse"]
    assert rmse(*words, "overwrite=true", **options) == pytest.approx(expected, rel=1e-3)


def test_edits_in_an_open_geopackage_are_read(sites):  # noqa: F811
    places = geopandas.points_from_xy(sites.pop("x"), sites.pop("y"), crs=32611)
    geopandas.GeoDataFrame(sites, geometry=places).to_file("sites.gpkg", SPATIAL_INDEX="NO")
    words = [*RIDGE, "dataset.path=sites.gpkg", "overwrite=true"]
    options = {"folder": "run", "stages": "stages", "resume": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", EDITOR], **pipes) as editor:

        def send(statement):
            print(statement, file=editor.stdin, flush=True)
            editor.stdout.readline()

        send("PRAGMA journal_mode=WAL")
        send("SELECT count(*) FROM sites")
        before = rmse(*words, **options)
        assert stargeo.run(*words, **options).skipped
        send("UPDATE sites SET yield = 10 * yield")
        assert rmse(*words, **options) == pytest.approx(10 * before, rel=1e-3)


def test_a_sweep_named_after_its_target_resumes():
    said = []
    for _ in range(2):
        stargeo.sweep(*RIDGE, "method.alpha=1,2", folder="yield", say=said.append)
    assert "2 of 2 job(s) already finished" in said


def test_outputs_in_a_folder_of_inputs_are_no_inputs():
    config = stargeo.compose("dataset=boston_mobility", "dataset.root=.")
    before = run_fingerprint(config)
    stargeo.sweep(*RIDGE, "method.alpha=1", folder="sweep")
    stargeo.run(*RIDGE, folder="run", stages="stages")
    assert run_fingerprint(config) == before
    Path("grid.csv").write_text("new")
    assert run_fingerprint(config) != before


@pytest.mark.parametrize("edited", EDITS, ids=["function", "constant"])
def test_an_edited_model_is_refused_until_reloaded_and_then_trained_anew(edited):
    Path("my_net.py").write_text(NET)
    options = {"folder": "run", "stages": "stages", "resume": True}
    old = rmse(*OWN, **options)
    Path("my_net.py").write_text(f"# A comment changes nothing.\n{NET}")
    assert stargeo.run(*OWN, **options).skipped
    Path("my_net.py").write_text(edited)
    for attempt in (stargeo.run, stargeo.sweep):
        with pytest.raises(StargeoError, match=r"my_net\.py has changed.*reload"):
            attempt(*OWN, folder="refused")
    importlib.reload(sys.modules["my_net"])
    assert rmse(*OWN, **options) == rmse(*OWN, folder="alone") != old


def test_an_edit_between_the_import_and_the_first_run_is_refused():
    Path("my_net.py").write_text(NET)
    sys.path.append(str(Path.cwd()))
    importlib.import_module("my_net")
    Path("my_net.py").write_text(EDITS[0])
    with pytest.raises(StargeoError, match="reload"):
        stargeo.run(*OWN, folder="run")


def test_a_notebooks_model_is_known_by_what_it_runs(monkeypatch):
    notebook = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    found = []
    for cell in [NET, f"# again\n{NET}", *EDITS]:
        exec(cell, vars(notebook))
        found.append(own_code_digest("__main__.Net"))
    assert found[0] == found[1]
    assert len(set(found)) == 3


def test_code_has_one_digest_in_every_process():
    module = "import functools, logging, numpy\nLOG, KINDS = logging.getLogger('a'), set('pqr')\n"
    module += "TABLE = numpy.arange(3)\n@functools.cache\ndef net(): return LOG, KINDS, TABLE"
    Path("my_net.py").write_text(module)
    code = "from stargeo.storage.own_code import own_code_digest as d; print(d('my_net.net'))"
    other = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert other.strip() == own_code_digest("my_net.net")


def test_a_saved_run_opens_only_if_its_model_computes_the_same(sites):  # noqa: F811
    def predictions(source, trust="my_net.Net"):
        Path("my_net.py").write_text(source)
        importlib.reload(sys.modules["my_net"])
        return stargeo.predict("run", sites, trust=trust)["prediction"]

    Path("my_net.py").write_text(NET)
    stargeo.run(*OWN, folder="run")
    trained = pd.read_csv("run/predictions.csv")["prediction"]
    np.testing.assert_allclose(predictions(NET.replace("rows", "batch")), trained, rtol=1e-5)
    for edited in EDITS:
        with pytest.raises(StargeoError, match=r"has changed.*trust=my_net\.Net:changed"):
            predictions(edited)
    assert not np.allclose(predictions(EDITS[0], "my_net.Net:changed"), trained, rtol=1e-2)
    stargeo.run(*OWN, "seed=1", folder="edited")
    assert stargeo.compare("run", "edited", output="both").table["seeds"].tolist() == [1, 1]
