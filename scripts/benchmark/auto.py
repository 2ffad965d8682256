"""Whole commands of `method=auto`: on few rows, and beside `star_gp` on the large data sets."""

import json
import tempfile
from pathlib import Path

import pandas as pd

from scripts import public_data
from scripts.benchmark.harness import Usage, measure, table
from stargeo.config import effective

SIZES = (500, 5000)  # labelled rows of California housing, of which the split holds some out
HEADER = ["Data", "Method", "Seconds", "Peak MB", "Test scores"]


def run(data: Path | None) -> str:
    if not data:
        return "not run: give the folder of real data"
    data = data.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        few = {f"California, {n:,} rows": _some_houses(data, n, Path(scratch)) for n in SIZES}
        _command("auto", next(iter(few.values())))  # compiles, or loads what was compiled
        rows = [_row(name, "auto", *_command("auto", overrides)) for name, overrides in few.items()]
    large = {
        "Landsat, random 20 / 20 / 60": [*public_data.landsat(data), *public_data.PAPER_SPLIT],
        "Central Valley": [*public_data.central_valley(data), "model=lstm_attention"],
        "California": public_data.california(data),
        "MODIS": public_data.modis(data),
    }
    for name, overrides in large.items():
        usage, scores = _command("star_gp", overrides)
        rows.append(_row(name, "star_gp", usage, scores))
        rows.append(_row(name, "auto", *_command("auto", overrides), beside=usage))
    return table(HEADER, rows)


def _some_houses(data: Path, n_rows: int, folder: Path) -> list[str]:
    """Write a sample of California housing, and return the overrides that read and split it."""
    home = folder / str(n_rows)
    home.mkdir()
    houses = pd.read_csv(data / public_data.CALIFORNIA).drop(columns="split")
    houses.sample(n_rows, random_state=0).to_csv(home / public_data.CALIFORNIA, index=False)
    return [word for word in public_data.california(home) if word != "split=column"]


def _command(method: str, overrides: list[str]) -> tuple[Usage, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        words = effective(*overrides, f"method={method}")
        usage = measure(["star-run", *words, f"hydra.run.dir={folder}"])
        return usage, json.loads(Path(folder, "metrics.json").read_text())["test"]


def _row(
    name: str, method: str, usage: Usage, scores: dict[str, float], beside: Usage | None = None
) -> list[str]:
    seconds, peak = f"{usage.seconds:.1f}", f"{usage.peak_mb:.0f}"
    if beside:
        seconds += f" ({usage.seconds / beside.seconds:.1f} times)"
        peak += f" ({usage.peak_mb / beside.peak_mb:.2f} times)"
    if "rmse" in scores:
        shown = "RMSE {rmse:,.5g}, CRPS {crps:,.5g}, coverage {coverage_95:.3f}"
    else:
        shown = "F1 {f1_weighted:.3f} / {f1_macro:.3f}"
    return [name, f"`{method}`", seconds, peak, shown.format(**scores)]
