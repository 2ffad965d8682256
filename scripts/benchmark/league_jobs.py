"""The league's jobs: their training and test rows, and the loss that each is scored by."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio
from rasterio.features import rasterize
from scipy.special import xlogy
from sklearn.metrics import f1_score

LEVELS = np.round(np.arange(20) / 20 + 0.025, 3)  # of the quantiles that stand for a distribution
READERS = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".gpkg": geopandas.read_file}
LEAST_PROBABILITY = 0.002
LEAST_COUNT = 0.01  # as a share of the mean count


@dataclass(frozen=True)
class Job:
    """A line of jobs.csv."""

    folder: Path
    name: str
    kind: str  # value, daily, presence, count, series or map
    file: str
    target: str
    features: str  # the columns, or for a map the pattern of its image files
    extra: str  # the column of dates or exposures, or the number of steps

    @property
    def has_quantiles(self) -> bool:
        """Whether an answer is a quantile for each of `LEVELS`, and not one value."""
        return self.kind in ("value", "daily")

    def cases(self) -> Iterator["Case"]:
        """Yield a case for each of the columns split_1, split_2 and so on."""
        path = self.folder / self.file
        rows = READERS[path.suffix](path)
        splits = [name for name in rows if re.fullmatch(r"split_\d+", name)]
        for name in splits:
            parts = (rows[rows[name] == role].drop(columns=splits) for role in ("train", "test"))
            kind = MapCase if self.kind == "map" else Case
            yield kind(self, *(part.reset_index(drop=True) for part in parts))


def read_jobs(folder: Path) -> list[Job]:
    """Return the jobs that the folder's jobs.csv lists."""
    lines = pd.read_csv(folder / "jobs.csv", dtype=str, keep_default_na=False)
    columns = ["job", "kind", "file", "target", "features", "extra"]
    return [Job(folder.resolve(), *line) for line in lines[columns].to_numpy()]


@dataclass
class Case:
    """One split of a job's rows."""

    job: Job
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def n_train(self) -> int:
        return len(self.train)

    @property
    def truth(self) -> np.ndarray:
        return self.test[self.job.target].to_numpy()

    def loss(self, answer: np.ndarray) -> float:
        """Return the CRPS, the Poisson deviance, the log loss or 1 - weighted F1."""
        truth = self.truth
        if self.job.has_quantiles:
            errors = truth[:, None] - answer
            return 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()
        if self.job.kind == "count":
            expected = np.maximum(answer, LEAST_COUNT * truth.mean())
            return 2 * np.mean(xlogy(truth, truth / expected) - truth + expected)
        if self.job.kind == "presence":
            chance = np.clip(answer, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
            return -np.mean(np.log(np.where(truth == 1, chance, 1 - chance)))
        return 1 - f1_score(truth, answer, average="weighted")


class MapCase(Case):
    """Its rows are labelled shapes, and an answer is a whole map of their classes' codes."""

    @property
    def n_train(self) -> int:
        return int(np.count_nonzero(self.burnt(self.train)))

    @cached_property
    def files(self) -> list[Path]:
        return sorted(self.job.folder.glob(self.job.features))

    @cached_property
    def image(self) -> np.ndarray:
        """(bands, rows, columns), with NaN where there is no data."""
        bands = []
        for path in self.files:
            with rasterio.open(path) as file:
                bands.append(file.read(masked=True).astype(np.float32).filled(np.nan))
        return np.concatenate(bands)

    @property
    def has_data(self) -> np.ndarray:
        return np.isfinite(self.image).all(axis=0)

    def codes(self, shapes: pd.DataFrame) -> pd.Series:
        """Number the shapes' classes from 1."""
        names = sorted({*self.train[self.job.target], *self.test[self.job.target]})
        return shapes[self.job.target].map({name: code for code, name in enumerate(names, 1)})

    def burnt(self, shapes: geopandas.GeoDataFrame) -> np.ndarray:
        """Return a map of the shapes' codes, with 0 elsewhere."""
        with rasterio.open(self.files[0]) as like:
            coded = zip(shapes.to_crs(like.crs).geometry, self.codes(shapes), strict=True)
            return rasterize(coded, like.shape, transform=like.transform, dtype="int32")

    def loss(self, answer: np.ndarray) -> float:
        truth = self.burnt(self.test)
        scored = (truth > 0) & (self.burnt(self.train) == 0) & self.has_data
        return 1 - f1_score(truth[scored], answer[scored], average="weighted")
