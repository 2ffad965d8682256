"""star-fetch against a loopback server that fails in the ways real ones do."""

import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from sentinel.synthetic import NORTH, UTM, WEST, load, pixels, write_cdl, write_cogs

from stargeo.cli.fetch import main
from stargeo.core.errors import StargeoError

TILE = "tile=11SKA"
NAME = "S2A_11SKA_20180503_0_L2A"
DN = np.random.default_rng(0).integers(1000, 5000, (256, 256))


@pytest.fixture
def data(server, tmp_path):
    """Put one scene and its labels on the server, and return the folder to download into."""
    server.items = [write_cogs(server.root, "2018-05-03", {"B04": DN}, size=256)]
    write_cdl(server.root / "clip.tif", lambda east, south: 2)
    return tmp_path / "data"


def arrived_intact(server, data):
    source = (server.root / NAME / "B04.tif").read_bytes()
    leftovers = [*data.rglob(".partial*"), *data.rglob("*.unfinished")]
    return (data / "sentinel2" / NAME / "B04.tif").read_bytes() == source and not leftovers


def test_the_command_gets_what_the_loader_needs_once(server, data, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["star-fetch", *server.overrides(data), TILE])
    main()
    assert NAME in capsys.readouterr().out
    loaded = load(data)
    np.testing.assert_allclose(pixels(loaded.scene)[:, :, 0, 0], DN / 10_000, rtol=1e-6)
    assert {loaded.classes.names[index] for index in loaded.target} == {"Cotton"}
    server.log.clear()
    main()
    assert [entry["path"] for entry in server.log] == ["/v1/search"]


@pytest.mark.parametrize("paging", ["POST", "merge", "GET"])
def test_every_page_is_read(server, tmp_path, paging):
    days = ["04-30", "05-01", "06-01", "07-01", "08-01", "10-31", "11-01"]
    server.items = [write_cogs(server.root, f"2018-{day}", {"B04": 1}) for day in days]
    server.paging = paging
    items = server.fetch(tmp_path / "data", TILE, "dry_run=true")
    assert [f"{item.day:%m-%d}" for item in items] == days[1:-1]
    assert not (tmp_path / "data").exists()
    server.paging = "circle"
    with pytest.raises(StargeoError, match="circle"):
        server.fetch(tmp_path / "data", TILE)


def test_the_clearest_distinct_scenes_are_chosen(server, tmp_path):
    def scene(day, cloud, version=0):
        keys = {"eo:cloud_cover": cloud, "s2:processing_baseline": f"0{2 + 3 * version}.00"}
        return write_cogs(server.root, f"2018-05-{day}", {"B04": 1}, version=version, **keys)

    server.items = [
        scene("01", 0),
        scene("01", 1, 1),
        scene("05", 50),
        scene("09", 9),
        scene(20, 95),
    ]
    items = server.fetch(tmp_path, TILE, "dry_run=true", "per_period=2")
    assert [item.name[16:20] for item in items] == ["01_1", "09_0"]


@pytest.mark.parametrize(
    "faults", [[503, 429], ["cut", 500], ["silent cut"], ["error page"], ["cut", "silent cut"]]
)
@pytest.mark.parametrize("ranges", [True, False])
def test_passing_faults_are_retried(server, data, faults, ranges):
    server.ranges = ranges
    server.faults = {end: list(faults) for end in ("B04.tif", "search", "GetCDLFile")}
    server.fetch(data, TILE)
    assert arrived_intact(server, data)
    assert not any(server.faults.values())


@pytest.mark.parametrize(
    ("retry_after", "expected"),
    [("", [50, 100, 120]), ("7", [7, 100, 7]), ("9999", [120, 100, 120]), ("soon", [50, 100, 120])],
)
def test_waits_double_and_all_faults_share_one_count(
    server, data, monkeypatch, retry_after, expected
):
    waits = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=waits.append))
    server.faults = {"search": [503, "error page", 429, 500]}
    server.fault_headers = {"Retry-After": retry_after} if retry_after else {}
    with pytest.raises(StargeoError, match=r"search failed 4 time\(s\) \(HTTP 500\)"):
        server.fetch(data, TILE, "retries=3", "retry_wait=50")
    assert (waits, len(server.log)) == (expected, 4)


@pytest.mark.parametrize("file_changes", [False, True])
def test_an_interrupted_download_is_not_used_and_resumes(server, data, file_changes):
    server.faults = {"B04.tif": ["cut", 503]}
    with pytest.raises(StargeoError, match=r"HTTP 503.*again"):
        server.fetch(data, TILE, "retries=0")
    with pytest.raises(StargeoError, match="has not finished: run `star-fetch again`"):
        load(data)
    if file_changes:
        write_cogs(server.root, "2018-05-03", {"B04": DN + 1}, size=256)
    server.log.clear()
    server.fetch(data, TILE)
    assert [entry["range"] for entry in server.requests_for("B04.tif")] == ["bytes=262144-"]
    assert arrived_intact(server, data)


def test_a_missing_file_is_not_retried(server, data):
    (server.root / NAME / "SCL.tif").unlink()
    with pytest.raises(StargeoError, match=r"SCL\.tif failed \(HTTP 404\)"):
        server.fetch(data, TILE)
    assert len(server.requests_for("SCL.tif")) == 1
    assert not (data / "sentinel2" / NAME).exists()


@pytest.mark.parametrize(
    ("ranges", "faults"), [(True, []), (True, [None, None, "cut", 503]), (False, [])]
)
def test_a_box_gives_the_same_pixels_from_a_clip(server, data, ranges, faults):
    server.ranges, server.faults = ranges, {"B04.tif": faults}
    box = [WEST + 100, NORTH - 3000, WEST + 400, NORTH - 140]
    server.fetch(data, f"bbox={box}", f"crs={UTM}")
    [band] = data.rglob("B04.tif")
    assert (band.stat().st_size < 50_000) == ranges
    series = pixels(load(data, bbox=box, crs=UTM).scene)
    np.testing.assert_allclose(series[:, :, 0, 0], DN[7:150, 5:20] / 10_000, rtol=1e-6)
    west, south, east, north = map(int, server.requests_for("File")[0]["query"]["bbox"].split(","))
    assert -2.1e6 < west < east < west + 2000 and 1.7e6 < south < north < south + 4000  # Albers


def test_the_national_file_stands_in_for_the_clip_service(server, data):
    server.faults = {"GetCDLFile": [503] * 6, "cdls.zip": ["silent cut"]}
    with pytest.raises(StargeoError, match="labels=national"):
        server.fetch(data, TILE)
    with zipfile.ZipFile(server.root / "2018_30m_cdls.zip", "w") as archive:
        archive.write(server.root / "clip.tif", "2018_30m_cdls.tif")
    server.fetch(data, TILE, "labels=national")
    [labels] = (data / "cdl").iterdir()
    assert labels.read_bytes() == (server.root / "clip.tif").read_bytes()


def test_a_catalogue_with_tokens_and_its_own_tile_key(server, data):
    server.token = "secret"
    server.items[0]["properties"] |= {"grid:code": None, "s2:mgrs_tile": "11SKA"}
    server.fetch(data, TILE, f"token_url={server.url}/token", "labels=none")
    assert arrived_intact(server, data)


def test_a_scenes_name_cannot_leave_the_folder(server, data):
    server.items[0]["id"] = "../../outside"
    server.fetch(data, TILE)
    assert [band.parents[1] for band in data.parent.glob("[!r]*/**/B04.tif")] == [
        data / "sentinel2"
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "say where"),
        (["tile=California"], "like 11SKA"),
        ([TILE, "year=2019"], r"0 scene\(s\)"),
        ([TILE, "bands=[B11]"], "none with every band"),
        ([TILE, "stac_url=v1"], "starts with https://"),
        (["bbox=[-119,36,-120,37]"], "in that order"),
    ],
)
def test_refusals(server, data, overrides, message):
    with pytest.raises(StargeoError, match=message):
        server.fetch(data, *overrides)
