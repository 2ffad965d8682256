"""A kill between any two steps leaves the old files or the new, and nothing in between."""

import shutil
import signal
import subprocess
import sys

import pytest
from faults.contents import contents, hidden

import stargeo
from stargeo.core.files import atomic, write_json
from stargeo.storage.run_folder import is_finished, run_folder


def write_run(folder, text, *extras):
    names = ["metrics.json", "predictions.tif", *extras]
    with run_folder(folder, overwrite=True) as scratch:
        (scratch / "model").mkdir()
        for name in [*names, "model/model.json"]:
            (scratch / name).write_text(text)
        write_json({"inputs": {}, "files": [*names, "model", "run.json"]}, scratch / "run.json")


def test_overwriting_a_run_leaves_one_whole_run_at_every_step(tmp_path, killed_copies):
    write_run(tmp_path, "old", "tree.png")
    (tmp_path / "notes.txt").write_text("the user's own")
    old = contents(tmp_path)
    with killed_copies(tmp_path) as copies:
        write_run(tmp_path, "new", "variogram.png")
    new = contents(tmp_path)
    assert set(old) ^ set(new) == {"tree.png", "variogram.png"}
    mixed = [copy for copy in copies if contents(copy) not in (old, new)]
    assert mixed
    assert not any((copy / "metrics.json").exists() for copy in mixed)
    # The command that finishes the move can be killed too.
    with killed_copies(mixed[0]) as more:
        is_finished(mixed[0])
    for copy in [*copies, *more]:
        assert is_finished(copy)
        assert contents(copy) in (old, new)
        write_run(copy, "new", "variogram.png")
        assert (contents(copy), hidden(copy)) == (new, [])


def test_a_first_run_is_whole_or_unfinished_at_every_step(tmp_path, killed_copies):
    with killed_copies(tmp_path) as copies:
        write_run(tmp_path, "new")
    assert {is_finished(copy) for copy in copies} == {False, True}
    for copy in copies:
        assert contents(copy) == (contents(tmp_path) if is_finished(copy) else {})


def test_a_map_never_stands_beside_another_maps_layers(scene_run, tmp_path, killed_copies):
    _, run, image = scene_run
    model = stargeo.load(run)
    for name in ("map.tif", "map_confidence.tif", "map.tif.ovr"):
        (tmp_path / name).write_text("old")
    old = contents(tmp_path)
    with killed_copies(tmp_path) as copies:
        stargeo.predict(model, image, tmp_path / "map.tif", overwrite=True)
    new = contents(tmp_path)
    assert "map.tif.ovr" not in new
    for copy in copies:
        assert contents(copy) in (old, new) or not (copy / "map.tif").exists()
        with pytest.raises(stargeo.StargeoError, match=r"map\.tif exists"):
            stargeo.predict(model, image, copy / "map.tif")
        assert contents(copy) in (old, new)


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    with atomic(tmp_path / "live" / "a.csv") as scratch:
        scratch.write_text("half")
        killed = shutil.copytree(tmp_path / "live", tmp_path / "killed")
    assert hidden(killed)
    with atomic(killed / "a.csv") as scratch:
        scratch.write_text("whole")
    assert (contents(killed), hidden(killed)) == ({"a.csv": b"whole"}, [])


def test_a_killed_table_is_no_obstacle_to_the_next(scene_run, tmp_path, killed_copies):
    with killed_copies(tmp_path) as copies:
        stargeo.compare(scene_run[1], output=str(tmp_path))
    halfway = [copy for copy in copies if 0 < len(contents(copy)) < len(contents(tmp_path))]
    stargeo.compare(scene_run[1], output=str(halfway[0]), overwrite=True)
    assert (set(contents(halfway[0])), hidden(halfway[0])) == (set(contents(tmp_path)), [])


COMMAND = """
import signal, time
import stargeo.cli
def ctrl_c(*_): signal.raise_signal(signal.SIGINT)
class Finalised: __del__ = ctrl_c
def as_another_error():
    try: ctrl_c()
    except KeyboardInterrupt: raise ImportError("half imported")
signal.signal(signal.SIGINT, signal.default_int_handler)
{}
from stargeo.cli import faults
faults.PATIENCE = 0.2
with faults.one_line_faults():
    {}
    for _ in range(500): time.sleep(0.01)
"""


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ("ctrl_c()", "pass"),
        ("", "ctrl_c()"),
        ("", "Finalised()"),
        ("", "as_another_error()"),
        ("import contextlib", "with contextlib.suppress(KeyboardInterrupt): ctrl_c()"),
    ],
)
def test_ctrl_c_ends_in_one_line_wherever_it_lands(early, late):
    command = [sys.executable, "-c", COMMAND.format(early, late)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == "interrupted: finished runs are untouched\n"
    assert done.returncode in (130, -signal.SIGINT)
