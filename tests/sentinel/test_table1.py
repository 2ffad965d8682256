"""From star-fetch to Table I, on products whose right answer is known."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib.figure import Figure
from sentinel.synthetic import NORTH, WEST, stac_item, write_cdl, write_safe

import stargeo
from scripts import reproduce_table1
from stargeo import StargeoError

SIZE = 40
CODES = np.array([1, 75, 111])  # Corn, Almond, Water
SPECTRA = np.array([[800, 4000], [1500, 2500], [300, 200]])  # B04 and B11
TINY = ["model.depth=1", "model.width=8", "training.epochs=12", "training.learning_rate=0.05"]


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    """Other tests look at the pictures, and drawing them would take most of the time here."""
    monkeypatch.setattr(Figure, "savefig", lambda figure, path, **options: path.touch())


def stripe(south):
    """Return the class at a distance from the top edge. Each stripe is 140 m wide."""
    return (np.asarray(south) // 140).astype(int) % 3


def publish_scenes(server):
    """Serve cloudy SAFE products of mixed baselines, and labels in Albers."""
    truth = SPECTRA[stripe(20 * np.arange(SIZE) + 10)][:, None, :].repeat(SIZE, axis=1)
    # Only the clear pixels tell the truth, and in the first half of August only some are clear.
    for index, (day, baseline) in enumerate(
        [("05-10", "02.12"), ("08-05", "05.00"), ("10-20", "04.00")]
    ):
        cloudy = np.tile(np.arange(SIZE) % 3 == index, (SIZE, 1))
        cloudy[0, 0] = True
        dn = np.where(cloudy[..., None], 9000, truth) + 1000 * (float(baseline) >= 4)
        bands = {"B04": dn[..., 0], "B11": dn[..., 1]}
        safe = write_safe(server.root, f"2018-{day}", bands, np.where(cloudy, 9, 4), baseline, SIZE)
        files = {path.stem.split("_")[2]: path for path in safe.rglob("R[12]0m/*.jp2")}
        files["product-metadata"] = safe / "MTD_MSIL2A.xml"
        assets = {key: {"href": str(path.relative_to(server.root))} for key, path in files.items()}
        server.items.append(stac_item(safe.stem, f"2018-{day}", assets, SIZE))

    def code_at(east, south):  # Borders are unlabelled, since 30 m pixels blur them.
        return np.where(np.abs(south % 140 - 70) < 45, CODES[stripe(south)], 0)

    write_cdl(server.root / "clip.tif", code_at, SIZE)


def reused(run):
    return json.loads((run / "run.json").read_text())["stages_reused"]


def test_from_fetch_to_table(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    west, east = ([WEST + at, NORTH - 800, WEST + at + 400, NORTH] for at in (0, 400))
    words = [*TINY, "dataset.bands=[B04,B11]", f"dataset.bbox={west}", "dataset.max_gap=5"]
    words += ["dataset.genuine=[B04,B11]"]  # Without noise, each band gives the class away.
    in_b = ["dataset.tile=11SKA", f"dataset.bbox={east}"]

    def reproduce():
        return reproduce_table1.reproduce("real", tmp_path / "out", words, in_b, say=len)

    with pytest.raises(
        StargeoError, match=r"A: .*`star-fetch year=2018 tile=11SKA .*B: .*star-fetch"
    ):
        reproduce()
    publish_scenes(server)
    server.fetch("data", "bbox=[-120,36,-119,37]", "bands=[B04,B11]")
    reproduce()

    table = pd.read_csv(tmp_path / "out" / "table1.csv", index_col=["source", "class"])
    assert table.note.str.contains("not like for like").all()
    ours, published = (table.drop(columns="note").loc[source] for source in ("ours", "published"))
    assert ours.shape == published.shape == (19, 18)
    present = ["Corn", "Almond", "Water", "Mean (unweighted)", "Mean (weighted)"]
    assert (ours.loc[present] == 1).all(axis=None)
    assert ours.drop(present).isna().all(axis=None)
    assert published.loc["Mean (weighted)", "A DNN base"] == 0.49
    assert published.loc["Sorghum", "B LSTM+Attention STAR-M"] == 0.43
    more = pd.read_csv(tmp_path / "out" / "table1_more_methods.csv")
    assert {"A LSTM STAR-GP", "A trees boosting"} <= set(more)
    latex = (tmp_path / "out" / "table1.tex").read_text().splitlines()
    assert "Corn & ours" + " & 1.00" * 18 + r" \\" in latex

    [run] = (tmp_path / "out" / "runs").glob("a-dnn-star_m*")
    with rasterio.open(stargeo.predict(run, "data/sentinel2", "map.tif")) as file:
        mapped = file.read(1, masked=True)
    assert np.argwhere(mapped.mask).tolist() == [[0, 0]]  # cloudy on every date
    assert (mapped == np.array([1, 8, 16])[stripe(20 * np.arange(SIZE) + 10), None]).all()

    # An interrupted reproduction repeats only what is missing.
    (run / "metrics.json").unlink()
    finished = {path: path.stat().st_mtime_ns for path in run.parent.glob("*/metrics.json")}
    reproduce()
    repeated = [path.parent.name for path in finished if path.stat().st_mtime_ns != finished[path]]
    assert set(repeated) <= {"b-dnn-star_m"}  # which starts from that run
    assert reused(run) == ["STAR-M"]
    assert reused(run.with_name("a-lstm-maml")) == ["base"]


def test_a_rehearsal_says_simulated_on_every_table(tmp_path):
    words = [*TINY, "training.epochs=1", "dataset.size=24"]
    reproduce_table1.reproduce("simulated", tmp_path, words, say=len)
    files = [*tmp_path.glob("table1*"), *tmp_path.glob("runs/*/metrics.md")]
    assert len(files) == 6 + 16
    assert all("simulated" in file.read_text() for file in files)


def test_the_two_regions_have_the_papers_size_and_lie_apart():
    a, b = (
        stargeo.compose(*words)["dataset"]["bbox"]
        for words in reproduce_table1.REGIONS["real"].values()
    )
    assert {(box[2] - box[0], box[3] - box[1]) for box in (a, b)} == {(4096 * 20, 4096 * 20)}
    assert b[3] < a[1]
