"""What the benchmarks share: timing a command, and writing a table."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child inherits its parent's peak memory, so the command is started from a small process.
WATCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(f"\\n{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(status)
"""
PEAK_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes


@dataclass(frozen=True)
class Usage:
    """What a command took, and what it printed."""

    seconds: float
    peak_mb: float  # resident memory of its largest process, in millions of bytes
    output: str


def measure(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Usage:
    """Run a command, which must succeed. star-run and the like are this Python's own."""
    argv = [str(argument) for argument in command]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", WATCHER, *argv],
        env={**os.environ, "PATH": path, **(environment or {})},
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{' '.join(argv)} failed:\n{done.stderr[-2000:]}")
    output, _, peak = done.stdout.rstrip("\n").rpartition("\n")
    return Usage(seconds, int(peak) * PEAK_UNIT / 1e6, output)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
