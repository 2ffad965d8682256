"""GWR with bandwidth search beside mgwr, which scripts/setup_peers.sh installs. One core each."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from scripts.benchmark.harness import NO_PEERS, PEERS, measure, table

N_POINTS = 6_000
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
# Each program is timed from loaded data to the fitted model, after a small fit to warm it up.
OURS = """
import json, sys, stargeo
from stargeo.experiment.trial import Log, load_and_fit
overrides = ["method=gwr", "dataset=table", f"dataset.path='{sys.argv[1]}'", "dataset.target=z"]
load_and_fit(stargeo.compose(*overrides, "split.keep=0.05"), Log())
log = Log()
found = load_and_fit(stargeo.compose(*overrides, "split.test=0"), log).model.method.summary()["gwr"]
print(json.dumps([log.seconds["fit"], found["bandwidth"], found["aicc"]]))
"""
MGWR = """
import json, sys, time, numpy
from mgwr.gwr import GWR
from mgwr.sel_bw import Sel_BW
def fit(rows):
    start, data = time.perf_counter(), (rows[:, :2], rows[:, -1:], rows[:, 2:-1])
    bandwidth = Sel_BW(*data, n_jobs=1).search()
    aicc = GWR(*data, bandwidth, n_jobs=1).fit().aicc
    return [time.perf_counter() - start, int(bandwidth), float(aicc)]
rows = numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
fit(rows[:200])
print(json.dumps(fit(rows)))
"""


def run(data: Path | None) -> str:
    """Return the table. It needs no real data."""
    lines = []
    for slopes, variation in ("varying", 1.0), ("constant", 0.0):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "points.csv")
            simulate(variation).to_csv(path, index=False)
            seconds, ours = _measure(Path(sys.executable), OURS, path)
            theirs = NO_PEERS
            if PEERS.exists():
                slower, result = _measure(PEERS, MGWR, path)
                theirs = f"{slower / seconds:.0f} times as long: {result}"
        lines.append((f"GWR, {N_POINTS:,} simulated points, {slopes} slopes", ours, theirs))
    return table(("Work", "stargeo", "mgwr"), lines)


def simulate(variation: float) -> pd.DataFrame:
    """Return points with three features. Constant slopes make the search go to its widest."""
    random = np.random.default_rng(0)
    x, y = random.random((2, N_POINTS))
    a, b, c, noise = random.standard_normal((4, N_POINTS))
    z = a - b + c + variation * (2 * x * a + np.sin(6 * y) * b + np.cos(5 * x * y)) + noise / 2
    return pd.DataFrame({"x": x, "y": y, "a": a, "b": b, "c": c, "z": z})


def _measure(python: Path, program: str, path: Path) -> tuple[float, str]:
    printed = measure([python, "-c", program, path], ONE_THREAD).output
    seconds, bandwidth, aicc = json.loads(printed.splitlines()[-1])
    return seconds, f"{seconds:.2f} s, bandwidth {bandwidth:,}, AICc {aicc:,.1f}"
