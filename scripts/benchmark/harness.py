"""What the benchmarks share: timing a command, asking a peer, and writing a table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SCRIPTS = Path(__file__).resolve().parents[1]
PEERS = Path(os.environ.get("STARGEO_PEERS_PYTHON", SCRIPTS.parent / ".venv-peers/bin/python"))
NO_PEERS = "not run: see scripts/setup_peers.sh"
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


def ask_peer(script: Path, job: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray] | None:
    """Run a script's job in the peers' environment, if that is installed, and return its arrays."""
    if not PEERS.exists():
        return None
    with tempfile.TemporaryDirectory() as folder:
        source, destination = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(source, **arrays)
        # rpy2 looks for R on the path.
        environment = {**os.environ, "PATH": f"{PEERS.parent}{os.pathsep}{os.environ['PATH']}"}
        command = [PEERS, script, job, source, destination]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{job} failed:\n{done.stderr}")
        return dict(np.load(destination))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
