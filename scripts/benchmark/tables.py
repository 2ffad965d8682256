"""Reading and writing tables, and the mobility baselines, at two sizes ten times apart."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import stargeo
from scripts.benchmark.harness import table
from stargeo.data.table.loader import load
from stargeo.experiment.trial import Log, load_and_fit
from stargeo.formats.spreadsheet import write_csv


def run(data: Path | None) -> str:
    """Return the table. It needs no real data."""
    _files(100)  # imports
    small, large = _files(100_000), _files(1_000_000)
    rows = [_row(f"{work}, 100,000 rows x 10", small[work], large[work]) for work in small]
    for method in ("ridge", "gwr", "covid_gan"):
        _fit(method, "dataset.weeks=2", *(["method.steps=1"] if method == "covid_gan" else []))
        larger = _fit(method, "dataset.rows=117", "dataset.columns=152")
        rows.append(_row(f"fit {method}, sim_mobility (21,312 rows)", _fit(method), larger))
    return table(("Work", "Seconds", "At 10 times the rows", "Ratio"), rows)


def _files(n_rows: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(0, 100, (n_rows, 8)).round(4), columns=list("xyzabcde"))
    frame = frame.assign(id=np.arange(n_rows), soil=random.choice(["clay", "sand"], n_rows))
    with tempfile.TemporaryDirectory() as folder:
        plain, commas, parquet = (Path(folder, name) for name in ("a.csv", "b.csv", "c.parquet"))
        seconds = {"write CSV": _seconds(partial(write_csv, frame, plain))}
        commas.write_bytes(plain.read_bytes().replace(b",", b";").replace(b".", b","))
        frame.to_parquet(parquet)
        for kind, path in {
            "CSV": plain,
            "CSV with decimal commas": commas,
            "Parquet": parquet,
        }.items():
            seconds[f"load {kind}"] = _seconds(partial(load, path, "z"))
    return seconds


def _fit(method: str, *overrides: str) -> float:
    log = Log()
    load_and_fit(stargeo.compose("dataset=sim_mobility", f"method={method}", *overrides), log)
    return log.seconds["fit"]


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _row(work: str, small: float, large: float) -> tuple[str, ...]:
    return work, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}"
