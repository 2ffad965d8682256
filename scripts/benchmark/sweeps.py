"""A sweep of 18 jobs on the default simulated data, against the same jobs run one by one."""

import json
import tempfile
from itertools import product
from pathlib import Path

from scripts.benchmark.harness import measure, table

VALUES = {"method": ["base", "star_h", "star_m"], "model": ["dnn", "lstm"], "seed": ["1", "2", "3"]}
OVERRIDES = [f"{key}={','.join(values)}" for key, values in VALUES.items()]


def run(data: Path | None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        sweeps = {
            runner: measure(
                [
                    "star-run",
                    "-m",
                    *OVERRIDES,
                    f"runner={runner}",
                    f"hydra.sweep.dir={root / runner}",
                ]
            ).seconds
            for runner in ("default", "joblib")
        }
        alone = 0.0
        for number, values in enumerate(product(*VALUES.values())):
            overrides = map("=".join, zip(VALUES, values, strict=True))
            alone += measure(
                ["star-run", *overrides, f"hydra.run.dir={root}/alone/{number}"]
            ).seconds
        rows = [["one by one", f"{alone:.1f}", "1.00", ""]]
        for runner, seconds in sweeps.items():
            same = "yes" if _metrics(root / runner) == _metrics(root / "alone") else "NO"
            rows.append([f"`-m runner={runner}`", f"{seconds:.1f}", f"{seconds / alone:.2f}", same])
    return table(["18 jobs (simulated data)", "seconds", "ratio", "identical metrics"], rows)


def _metrics(folder: Path) -> list[str]:
    """Return each run's metrics.json without its times, in a fixed order."""
    runs = (json.loads(file.read_text()) for file in folder.glob("*/metrics.json"))
    return sorted(json.dumps(metrics | {"seconds": None}) for metrics in runs)
