"""Whatever happens to the cache of compiled code, the answer is right."""

import runpy

import numba
import pytest

SOURCE = "from stargeo.core.compiled import compiled\n@compiled\ndef double(x): return x + x\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Return the function as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "doubling.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "doubling.py"), run_name="__main__")["double"]


def test_a_full_disk_costs_only_the_cache(fresh, disk_of):
    with disk_of(0):
        answer = fresh()(2)
    assert answer == 4


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_file_cut_short_is_replaced(fresh, tmp_path, pattern):
    fresh()(2)
    [file] = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:40])
    assert fresh()(2) == 4
    assert (double := fresh())(2) == 4
    assert double.stats.cache_hits


def test_an_entry_that_names_other_code_is_not_used(fresh, tmp_path):
    fresh()(2)
    [code] = tmp_path.rglob("*.nbc")
    for_integers = code.read_bytes()
    next(tmp_path.rglob("*.nbi")).unlink()  # Installing again has this effect.
    fresh()(0.25)
    code.write_bytes(for_integers)  # As if killed between the index and the code.
    assert fresh()(0.25) == 0.5
