"""Every method and loader at about 3,000 rows and at ten times that, and the size limits.

For some of it: python -m scripts.benchmark.scaling sim_gp raster limits
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from affine import Affine

from scripts.benchmark.harness import measure, table
from tests.sentinel.synthetic import write_cdl, write_raster, write_safe

SIDES = {3_000: 55, 30_000: 174}  # of a square scene, by its number of pixels
BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
HEADER = (
    "Data (simulated)", "Method", "Command, s", "at 10x", "API, s", "at 10x", "Growth",
    "Peak MB", "at 10x", "API / base, at 10x",
)  # fmt: skip


def sim_crops(model: str) -> Callable[[int, Path], list[str]]:
    return lambda rows, folder: [f"dataset.size={SIDES[rows]}", f"model={model}"]


def sim_gp(rows: int, folder: Path) -> list[str]:
    return ["dataset=sim_gp", f"dataset.size={rows}"]


def sim_mobility(rows: int, folder: Path) -> list[str]:
    side = round((rows / 12) ** 0.5)  # over 12 weeks
    return ["dataset=sim_mobility", f"dataset.rows={side}", f"dataset.columns={side}"]


def sim_regions(rows: int, folder: Path) -> list[str]:
    return ["dataset=sim_regions", f"dataset.n={rows}", "dataset.task=classification"]


def raster(rows: int, folder: Path) -> list[str]:
    random = np.random.default_rng(0)
    labels = random.integers(1, 6, (SIDES[rows], SIDES[rows]), np.uint8)
    bands = random.normal(2000 + 200.0 * labels, 300, (10, *labels.shape)).astype(np.int16)
    image = write_raster(folder / "image.tif", bands, 20)
    truth = write_raster(folder / "labels.tif", labels, 20)
    files = f"dataset.features={image}", f"dataset.labels={truth}"
    return ["dataset=raster", *files, "dataset.task=classification"]


def sentinel2_cdl(rows: int, folder: Path) -> list[str]:
    """Write a product for each month, and corn to the west of cotton."""
    random, side = np.random.default_rng(0), SIDES[rows]
    level = np.where(np.arange(side) < side / 2, 2000, 2300)
    for month in range(5, 11):
        values = {band: random.normal(level, 200, (side, side)) for band in BANDS}
        write_safe(folder / "scenes", f"2018-{month:02}-05", values, size=side)
    labels = write_cdl(folder / "cdl.tif", lambda east, south: 1 + (east > 10 * side), side)
    paths = {"path": folder / "scenes", "labels": labels, "cache": folder / "composites"}
    return ["dataset=sentinel2_cdl", *(f"dataset.{key}={path}" for key, path in paths.items())]


# What gives each data set's overrides, and the methods that are run on it besides base.
CASES = {
    "sim_crops": (sim_crops("dnn"), "star_h star_m maml svann"),
    "sim_crops,lstm": (sim_crops("lstm"), "star_m"),
    "sim_crops,lstm_attention": (sim_crops("lstm_attention"), "star_m"),
    "sim_gp": (sim_gp, "nn_gls residual_kriging deep_kriging star_gp"),
    "sim_mobility": (sim_mobility, "ridge gwr covid_gan"),
    "sim_regions": (sim_regions, "star_gp boosting"),
    "raster": (raster, ""),
    "sentinel2_cdl": (sentinel2_cdl, ""),
}


@dataclass(frozen=True)
class Cost:
    """What one run took."""

    command: float  # seconds
    api: float  # seconds to load, fit, predict and write
    peak_mb: float


def run(data: Path | None, names: Sequence[str] = (*CASES, "limits")) -> str:
    """Return the tables. They need no real data."""
    tables = []
    if rows := [row for name in names if name in CASES for row in _scaling_rows(name)]:
        tables.append(table(HEADER, rows))
    if "limits" in names:
        tables.append(table(("Refused", "Command, s", "Peak MB"), _limit_rows()))
    return "\n\n".join(tables)


def _scaling_rows(name: str) -> Iterator[list[str]]:
    overrides, methods = CASES[name]
    with tempfile.TemporaryDirectory() as scratch:
        folders = {rows: Path(scratch, str(rows)) for rows in SIDES}
        by_size = {rows: overrides(rows, folder) for rows, folder in folders.items()}
        for method in ["base", *methods.split()]:
            small, large = (_cost(by_size[n], method, folders[n] / method) for n in SIDES)
            if method == "base":
                base = large
            seconds = [small.command, large.command, small.api, large.api, large.api / small.api]
            memory = [f"{cost.peak_mb:.0f}" for cost in (small, large)]
            figures = [*(f"{s:.1f}" for s in seconds), *memory, f"{large.api / base.api:.1f}"]
            yield [name.replace(",", ", "), method, *figures]


def _cost(overrides: list[str], method: str, folder: Path) -> Cost:
    usage = measure(["star-run", *overrides, f"method={method}", f"hydra.run.dir={folder}"])
    seconds = json.loads((folder / "metrics.json").read_text())["seconds"]
    return Cost(usage.seconds, sum(seconds.values()), usage.peak_mb)


def _limit_rows() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        for what, (overrides, expected) in _over_the_limits(Path(scratch)).items():
            command = ["star-run", "method=base", *overrides, f"hydra.run.dir={scratch}/run"]
            usage = measure(["sh", "-c", '! "$@" 2>&1', "sh", *command])
            if expected not in usage.output or "Traceback" in usage.output:
                raise RuntimeError(f"{what} did not meet its limit: {usage.output}")
            yield [what, f"{usage.seconds:.1f}", f"{usage.peak_mb:.0f}"]


def _over_the_limits(folder: Path) -> dict[str, tuple[list[str], str]]:
    """Return the overrides of each input that is too large, and a phrase from its refusal."""
    random, n_rows = np.random.default_rng(0), 200_000
    frame = pd.DataFrame(random.random((n_rows, 4)), columns=list("xyaz"))
    frame["kind"] = np.char.add("k", random.integers(0, 5_000, n_rows).astype(str))
    frame.to_parquet(folder / "kinds.parquet")
    zeros = np.broadcast_to(np.int8(0), (6_000_000, 100))
    pd.DataFrame(zeros, columns=[*"xyz", *map(str, range(97))], copy=False).to_parquet(
        folder / "long.parquet"
    )
    huge = folder / "huge.tif"
    rasterio.open(
        huge, "w", driver="GTiff", height=100_000, width=100_000, count=1, dtype="uint8",
        transform=Affine.scale(20, -20), tiled=True, sparse_ok=True,
    ).close()  # fmt: skip
    labels = shutil.copy(huge, folder / "labels.tif")
    kinds = ["dataset=table", f"dataset.path={folder / 'kinds.parquet'}"]
    return {
        "600 million cells of Parquet": (
            ["dataset=table", f"dataset.path={folder / 'long.parquet'}", "dataset.target=z"],
            "keep fewer rows",
        ),
        "5,000 classes": (
            [*kinds, "dataset.target=kind", "dataset.task=classification"],
            "5,000 classes",
        ),
        "5,000 categories": (
            [*kinds, "dataset.target=z", "dataset.features=[a,kind]"],
            "5,000 categories",
        ),
        "A raster of 10 billion pixels": (
            ["dataset=raster", f"dataset.features={huge}", f"dataset.labels={labels}"],
            "the limit",
        ),
        "A simulated scene of 10 billion pixels": (["dataset.size=100000"], "the limit"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m scripts.benchmark.scaling", description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*CASES, "limits"])
    print(run(None, parser.parse_args().names))
