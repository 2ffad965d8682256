"""`star_m` with the paper's LSTM, on a simulated scene of the paper's size, map included."""

import json
import tempfile
from pathlib import Path

from scripts.benchmark.harness import measure, table
from scripts.public_data import PAPER_SIZE, PAPER_SPLIT


def run(data: Path | None) -> str:
    overrides = ["method=star_m", "model=lstm", "dataset.size=4096", *PAPER_SIZE, *PAPER_SPLIT]
    with tempfile.TemporaryDirectory() as folder:
        usage = measure(["star-run", *overrides, f"hydra.run.dir={folder}"])
        metrics = json.loads((Path(folder) / "metrics.json").read_text())
    parts = ", ".join(f"{part} {time:.0f}" for part, time in metrics["seconds"].items())
    scores = ", ".join(f"{k} {v['test']['f1_weighted']:.3f}" for k, v in metrics["stages"].items())
    row = f"{usage.seconds:.0f} ({parts})", f"{usage.peak_mb:.0f}", metrics["n_partitions"], scores
    return table(["Seconds", "Peak MB", "Regions", "Weighted F1 (simulated)"], [row])
