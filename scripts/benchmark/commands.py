"""Whole commands against their time limits: start-up, a real scene, and ten times the pixels."""

import json
import tempfile
from pathlib import Path

import numpy as np

from scripts import public_data
from scripts.benchmark.harness import measure, table
from scripts.public_data import PAPER_SIZE, PAPER_SPLIT
from stargeo.data.simulated import crops as sim_crops
from stargeo.formats.geotiff import create_geotiff

REFUSED = ["sh", "-c", "! star-run model.widht=3"]


def run(data: Path | None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        default = ["star-run", "method=star_m", "model=lstm", f"hydra.run.dir={folder / 'default'}"]
        uses = {
            "`star-run --help`": measure(["star-run", "--help"]),
            "A misspelt key": measure(REFUSED),
            "`make run`, compiling all code first": measure(default, {"NUMBA_CACHE_DIR": scratch}),
            "`make run`, compiled": measure(
                [*default, "overwrite=true"], {"NUMBA_CACHE_DIR": scratch}
            ),
        }
        if data:
            overrides = [*public_data.landsat(data), *PAPER_SIZE, *PAPER_SPLIT, "method=star_h"]
            usage = measure(["star-run", *overrides, f"hydra.run.dir={folder / 'landsat'}"])
            test = json.loads((folder / "landsat" / "metrics.json").read_text())["test"]
            scores = f"F1 {test['f1_weighted']:.3f} / {test['f1_macro']:.3f}"
            uses[f"`star_h`, DNN 7 x 10, Landsat scene ({scores})"] = usage
        for side in (512, 1620):
            image = _write_scene(side, folder / f"{side}.tif")
            overrides = [
                f"run={folder / 'default'}",
                f"input={image}",
                f"output={folder / f'{side}_map.tif'}",
            ]
            uses[f"`star-predict`, {side} x {side} simulated pixels"] = measure(
                ["star-predict", *overrides]
            )
    rows = [(work, f"{usage.seconds:.1f}", f"{usage.peak_mb:.0f}") for work, usage in uses.items()]
    small, large = list(uses.values())[-2:]
    ratios = (
        f"{large.seconds / small.seconds:.1f} times",
        f"{large.peak_mb / small.peak_mb:.2f} times",
    )
    return table(["Work", "Seconds", "Peak MB"], [*rows, ("Ten times the pixels", *ratios)])


def _write_scene(side: int, path: Path) -> Path:
    scene = sim_crops.load(side, regions=4, field_size=4, clouds=0.1, seed=1).scene
    with create_geotiff(
        path, scene.grid, np.int16, -9999, scene.band_names * scene.n_steps
    ) as file:
        file.scales = [1e-3] * file.count
        for window in scene.grid.windows():
            values = np.nan_to_num(np.rint(scene.read(window) * 1e3), nan=-9999).astype(np.int16)
            file.write(
                values.reshape(window.height, window.width, -1).transpose(2, 0, 1), window=window
            )
    return path
