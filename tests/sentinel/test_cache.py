"""The composites on disk: reused, rebuilt when they should be, and never half-written."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sentinel.synthetic import load, pixels, write_cogs

from stargeo.core.errors import StargeoError
from stargeo.data.sentinel2.cache import BlockCache
from stargeo.data.sentinel2.composite import CompositeScene


@pytest.fixture
def root(tmp_path):
    write_cogs(tmp_path / "sentinel2", "2018-05-03", {"B04": 2000})
    return tmp_path


def may(root, **keys):
    return pytest.approx(float(pixels(load(root, **keys).scene)[0, 0, 0, 0]))


def test_a_second_run_builds_nothing(root, monkeypatch):
    load(root)
    monkeypatch.delattr(CompositeScene, "_series")
    assert may(root) == 0.2


def test_changed_inputs_are_noticed_and_replace_the_old_blocks(root):
    assert may(root) == 0.2
    [band] = root.rglob("B04.tif")
    before = band.stat()
    write_cogs(root / "sentinel2", "2018-05-03", {"B04": 3000})
    os.utime(band, ns=(before.st_atime_ns, before.st_mtime_ns))  # Same size, same date.
    assert may(root) == 0.3
    write_cogs(root / "sentinel2", "2018-05-04", {"B04": 5000})
    assert may(root) == 0.4
    assert may(root, offset=-1000) == 0.3
    assert len(list(root.rglob("*.npy"))) == 1


@pytest.mark.parametrize("kept", [0, 60, 300])
def test_a_block_cut_short_is_rebuilt(root, kept):
    load(root)
    [block] = root.rglob("*.npy")
    block.write_bytes(block.read_bytes()[:kept])
    assert may(root) == 0.2


def test_a_full_disk_is_reported_and_leaves_nothing(root, monkeypatch):
    def save_half(path, array):
        path.write_bytes(b"\x93NUMPY")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(np, "save", save_half)
        with pytest.raises(StargeoError, match=r"No space.*dataset\.cache"):
            load(root)
    assert not list(root.rglob("*.npy"))
    assert may(root) == 0.2


def test_a_run_killed_while_writing_does_no_harm(tmp_path):
    script = """
import os, sys, pathlib, numpy as np
from stargeo.data.sentinel2.cache import BlockCache
os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
BlockCache(pathlib.Path(sys.argv[1]), "settings").get("block", "inputs", lambda: np.zeros(3))
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -signal.SIGKILL
    assert BlockCache(tmp_path, "settings").get("block", "inputs", lambda: np.ones(3)).all()
    assert len(list(tmp_path.rglob("*.npy"))) == 1


def test_runs_side_by_side_build_a_block_once(tmp_path):
    built = []

    def build():
        built.append(1)
        return np.arange(500_000)

    with ThreadPoolExecutor(4) as pool:
        ends = pool.map(lambda _: BlockCache(tmp_path, 0).get("block", 0, build)[-1], range(4))
    assert (list(ends), built) == ([499_999] * 4, [1])
