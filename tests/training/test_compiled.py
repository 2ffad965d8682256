"""The disk cache of compiled code."""

import os
import subprocess
import sys

CALLEE = "from stargeo.core.compiled import compiled\n@compiled\ndef inner(): return {}\n"
CALLER = """
from callee import inner
from stargeo.core.compiled import compiled
@compiled
def outer(): return inner()
print(outer(), sum(outer.stats.cache_hits.values()))
"""


def answer_and_hits(folder, **variables):
    environment = {**os.environ, "NUMBA_CACHE_DIR": "", **variables}
    command = [sys.executable, "-B", str(folder / "caller.py")]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_the_cache_is_used_until_a_callee_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert answer_and_hits(tmp_path) == ["1", "0"]
    assert answer_and_hits(tmp_path) == ["1", "1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert answer_and_hits(tmp_path) == ["2", "0"]


def test_runs_where_nothing_can_be_written(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    blocker = tmp_path / "__pycache__"  # A file in the folder's place stops root too.
    blocker.touch()
    assert answer_and_hits(tmp_path, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == ["1", "0"]
    assert not list(tmp_path.rglob("*.nbi"))
