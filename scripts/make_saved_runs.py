"""Save a tiny run of each method, with an input and its predictions, for later releases to open.

python -m scripts.make_saved_runs

Once a format has been released its runs must stay as they are, so only missing ones are made.
Before that, delete the format's folder to make them all again.
"""

import shutil
import tempfile
from pathlib import Path

import rasterio

import stargeo
from stargeo.data.dataset import SceneData
from stargeo.storage.state_files import FORMAT

HOME = Path(__file__).parents[1] / "tests" / "saved_runs" / f"format_{FORMAT}"
N_ROWS = 12
NETWORK = "model.depth=2 model.width=8 training.epochs=40"
REGIONS = f"dataset=sim_regions dataset.n=900 {NETWORK} method.max_depth=1"
PLAIN_REGIONS = "dataset=sim_regions dataset.n=400 method.max_depth=1"
CLASSES = f"{REGIONS} dataset.task=classification dataset.shape=quarters"
FIELD = f"dataset=sim_gp dataset.size=200 {NETWORK}"
CITY = "dataset=sim_mobility dataset.rows=8 dataset.columns=8 dataset.weeks=3"
EVERY = "linear,gp,feature_gp,spatial_forest,boosted_trees,networks,star_gp"
TINY = f"method=auto dataset=sim_regions dataset.n=24 split.test=0 {NETWORK}"
RUNS = {
    "auto": f"{TINY} method.members=[{EVERY},residual_forest]",
    "auto_classes": f"{TINY} method.members=[{EVERY},class_field] dataset.task=classification",
    "base": f"method=base {FIELD}",
    "base_lstm": f"method=base model=lstm_attention dataset.size=32 {NETWORK}",
    "boosting": "method=boosting dataset=sim_gp dataset.size=200 method.rounds=10 method.leaves=4",
    "covid_gan": f"method=covid_gan {CITY} method.steps=30 method.width=4",
    "deep_kriging": f"method=deep_kriging {FIELD} method.resolutions=2",
    "gwr": f"method=gwr {CITY}",
    "maml": f"method=maml {FIELD} method.n_tasks=3 method.meta_steps=10",
    "nn_gls": f"method=nn_gls {FIELD} method.refits=2",
    "residual_kriging": f"method=residual_kriging {FIELD}",
    "ridge": f"method=ridge {CITY}",
    "star_gp": f"method=star_gp {REGIONS} dataset.correlated=1 method.refits=1",
    "star_gp_classes": f"method=star_gp {CLASSES} dataset.correlated=1 dataset.n=1800",
    "star_h": f"method=star_h {REGIONS}",
    "star_m": f"method=star_m {CLASSES}",
    "star_h_forest": f"method=star_h {PLAIN_REGIONS} model=forest model.trees=10 model.leaf_size=9",
    "star_m_linear": f"method=star_m {PLAIN_REGIONS} model=linear dataset.task=classification",
    "nn_gls_trees": "method=nn_gls dataset=sim_gp dataset.size=200 model=trees training.epochs=1",
    "svann": f"method=svann {FIELD}",
}


def save(overrides: str, folder: Path) -> None:
    """Keep what opening a run needs, an input, and what the unsaved model made of it."""
    with tempfile.TemporaryDirectory() as scratch:
        run = stargeo.run(*overrides.split(), "device=cpu", folder=Path(scratch, "run"))
        shutil.copytree(run.folder / "model", folder / "model")
        shutil.copy(run.folder / "metrics.json", folder)
        data = run.outcome.trial.data
        if isinstance(data, SceneData):
            _write_corner(data, folder / "input.tif")
            stargeo.predict(run.model, folder / "input.tif", Path(scratch, "expected.tif"))
            for path in Path(scratch).glob("expected*.tif"):
                shutil.copy(path, folder)
        else:
            rows = data.frame.drop(columns=data.target_name).sample(N_ROWS, random_state=0)
            rows.to_csv(folder / "input.csv", index=False, float_format="%.6g")
            predicted = stargeo.predict(run.model, folder / "input.csv")
            predicted.drop(columns=list(rows)).to_csv(folder / "expected.csv", index=False)


def _write_corner(data: SceneData, path: Path) -> None:
    scene, side = data.scene, 4
    values = scene.read(rasterio.windows.Window(0, 0, side, side)).reshape(side, side, -1)
    with rasterio.open(
        path, "w", driver="GTiff", height=side, width=side, count=values.shape[-1],
        dtype="float32", crs=scene.grid.crs, transform=scene.grid.transform,
    ) as file:  # fmt: skip
        file.write(values.transpose(2, 0, 1))


def main() -> None:
    for name, overrides in RUNS.items():
        if not (HOME / name).exists():
            save(overrides, HOME / name)
            print(f"saved {name}")


if __name__ == "__main__":
    main()
