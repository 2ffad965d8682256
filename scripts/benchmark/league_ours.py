"""stargeo in the league. It runs as a user would run it, and is never given a test row's label."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import stargeo
from scripts.benchmark.league_jobs import LEVELS, Case, MapCase

INTERVALS = {"95%": (0.025, 0.975), "50%": (0.25, 0.75)}


def our_scores(case: Case, method: str) -> dict[str, float]:
    """Return the method's loss and, where it gives quantiles, the coverage of `INTERVALS`."""
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore", stargeo.StargeoWarning)
        if isinstance(case, MapCase):
            return {"loss": case.loss(_map(case, method, Path(scratch)))}
        predicted = _table(case, method, Path(scratch))
    job = case.job
    if not job.has_quantiles:
        answer = predicted["p_1" if job.kind == "presence" else "prediction"]
        if job.kind == "count":
            answer = answer * case.test[job.extra]
        return {"loss": case.loss(answer.to_numpy())}

    def at(*levels: float) -> np.ndarray:
        return predicted[[f"q_{level:g}" for level in levels]].to_numpy()

    scores = {"loss": case.loss(at(*LEVELS))}
    for name, levels in INTERVALS.items():
        lower, upper = at(*levels).T
        scores[name] = np.mean((lower <= case.truth) & (case.truth <= upper))
    return scores


def _table(case: Case, method: str, folder: Path) -> pd.DataFrame:
    job, train = case.job, case.train
    keys = {"coords": "[x,y]", "features": f"[{','.join(job.features.split())}]"}
    if job.kind == "series":
        keys = {"coords": "[longitude,latitude]", "crs": "EPSG:4326", "steps": job.extra}
    elif job.kind == "daily":
        keys["time"] = job.extra
    elif job.kind == "count":  # There is no key for an exposure, so the target is the rate.
        train = train.assign(**{job.target: train[job.target] / train[job.extra]})
    task = "classification" if job.kind in ("presence", "series") else "regression"
    train.to_csv(folder / "train.csv", index=False)
    run = _run(
        method, folder, "table", path=folder / "train.csv", target=job.target, task=task, **keys
    )
    levels = sorted({*LEVELS.tolist(), *INTERVALS["50%"]}) if job.has_quantiles else None
    return stargeo.predict(run, case.test.drop(columns=job.target), quantiles=levels)


def _map(case: MapCase, method: str, folder: Path) -> np.ndarray:
    labels = folder / "labels.gpkg"
    case.train.assign(code=case.codes(case.train))[["code", "geometry"]].to_file(labels)
    keys = {"features": f"[{','.join(map(str, case.files))}]", "steps": case.job.extra}
    run = _run(
        method, folder, "raster", labels=labels, target="code", task="classification", **keys
    )
    with rasterio.open(run / "predictions.tif") as file:
        return file.read(1)


def _run(method: str, folder: Path, dataset: str, **keys: object) -> Path:
    """Fit to all the labels, and return the run's folder."""
    overrides = [f"dataset={dataset}", *(f"dataset.{key}={value}" for key, value in keys.items())]
    return stargeo.run(*overrides, f"method={method}", "split.test=0", folder=folder / "run").folder
