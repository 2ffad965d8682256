"""The first half of a run: load, split and fit. Test rows take no part in it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from stargeo.config import Config
from stargeo.core import targets
from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.data.checks.extents import extent_of
from stargeo.data.checks.lost_rows import LOST, without_rare_gaps
from stargeo.data.checks.ranges import Ranges
from stargeo.data.checks.training_rows import screened
from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.preprocessing import Preprocessor, Raw, plain_values
from stargeo.data.scene_sample import sample_pixels
from stargeo.data.splits.groups import with_groups
from stargeo.data.splits.roles import Role
from stargeo.experiment.labelled_rows import (
    fitted_rows,
    labelled,
    labelled_features,
    read_features,
    without_empty_pixels,
    without_lacking_pixels,
)
from stargeo.inference.fitted import FittedModel, Schema
from stargeo.inference.screening import Screen
from stargeo.likelihoods import likelihood_for
from stargeo.methods.checks import require_learnt, require_suited


@dataclass
class Log:
    """Tells the user how a run is going, and keeps the time that each part took."""

    say: Callable[[str], object] = lambda line: None
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, part: str) -> Iterator[None]:
        """Add the block's time to `part`."""
        start = time.perf_counter()
        yield
        self.seconds[part] = self.seconds.get(part, 0.0) + time.perf_counter() - start


@dataclass
class Trial:
    """A fitted model, and the data that it is to be tested on."""

    data: Dataset
    roles: np.ndarray  # the `Role` of each labelled row
    model: FittedModel
    train: Samples
    val: Samples
    screen: Screen  # for the rest of the data

    def rows(self, role: Role) -> np.ndarray:
        """Return the labelled rows that have the role."""
        return np.flatnonzero(self.roles == role)

    def unseen_rows(self) -> np.ndarray:
        """Return the labelled rows that the stages' `unseen` predictions are of, in their order."""
        if own := self.model.method.out_of_fold:
            return np.concatenate([self.rows(Role.TRAIN), self.rows(Role.VAL)])[own.rows]
        return self.rows(Role.VAL)


def load_and_fit(config: Config, log: Log, data: Dataset | None = None, **extras: Any) -> Trial:
    """Load the configured data unless it is given, split it and fit. `extras` go to `Setup`."""
    with log.timing("load"):
        trial = split_and_prepare(config, data or load_dataset(config), **extras)
        log.say(describe(trial.data, trial.roles))
    with log.timing("fit"):
        fit(trial)
    return trial


def fit(trial: Trial) -> None:
    """Fit the trial's method, and make sure that it has learnt something."""
    method = trial.model.method
    method.setup.fit_stage(method, trial.train, trial.val)
    require_learnt(method, trial.train, trial.val)


def load_dataset(config: Config) -> Dataset:
    """Call the configured loader."""
    split_columns = [config["split"]["column"]] if config["split"].get("column") else []
    return targets.call(config["dataset"], split_columns=split_columns)


def split(config: Config, data: Dataset) -> tuple[Dataset, np.ndarray]:
    """Return the data with its groups, and each row's role. The caller's data stays as it was."""
    data = copy(data)
    data.notes, data.left_out = dict(data.notes), dict(data.left_out)
    return data, targets.call(config["split"], with_groups(data))


def split_and_prepare(config: Config, data: Dataset, **extras: Any) -> Trial:
    """Split the data, and build a model for it that is yet to fit."""
    data = without_empty_pixels(with_groups(copy(data)))
    trial = prepare(config, *split(config, data), **extras)
    if not isinstance(data, SceneData) or trial.data.groups is None or LOST not in trial.data.notes:
        return trial
    # Whole polygons lack a band. If they were a class's training polygons, the class would be
    # lost, so the split is drawn again without them.
    screen = trial.screen
    del trial  # Its samples are freed before the pixels are read again.
    rest = without_lacking_pixels(data, screen)
    return prepare(config, *split(config, rest), **extras)


def prepare(config: Config, data: Dataset, roles: np.ndarray, **extras: Any) -> Trial:
    """Read the training and validation rows, and build a model for them that is yet to fit."""
    had_rows = (roles == Role.TRAIN).any()
    raw_train, raw_val = read_features(data, roles, [Role.TRAIN, Role.VAL])
    if had_rows and not len(raw_train):
        raise StargeoError(f"no training pixel of {data.name} holds data: check its nodata value")
    raw_train, raw_val = screened(data, [raw_train, raw_val], fitted_rows(data, roles))
    fill_gaps = config["fill_gaps"]
    (raw_train, raw_val), shares = without_rare_gaps(data, roles, [raw_train, raw_val], fill_gaps)
    train, val = fitted_rows(data, roles)
    scene = sample_pixels(data.scene) if isinstance(data, SceneData) else None
    schema = _schema(data, train, val, _ranges(data, [raw_train, raw_val], scene), shares)
    # Categories are coded by their effect on held-out folds. If validation keeps groups whole,
    # those folds must too.
    apart = data.groups is not None and not np.isin(data.groups[val], data.groups[train]).any()
    preprocessor, features = Preprocessor.fit_transform(
        raw_train,
        schema.bands,
        data.n_steps,
        data.target[train],
        data.groups[train] if apart and data.groups is not None else None,
    )
    if polygons := config["method"].get("polygons"):
        from stargeo.data.raster.vector_labels import read_polygons  # geopandas is slow to import

        extras["polygons"] = read_polygons(Path(polygons), data.space, data.coords[train])
    model = FittedModel.untrained(schema, preprocessor, config, config["device"], **extras)
    require_suited(model.method, data.name)
    screen = Screen.of_run(model, data, config)
    if isinstance(data, TableData):
        screen.check(data.features.iloc[np.delete(np.arange(len(data.frame)), data.rows)])
    elif scene is not None and not data.simulated:
        screen.check(scene)
    on_train, on_val = (
        labelled_features(model, data, features, train),
        labelled(model, data, raw_val, val),
    )
    if isinstance(data, SceneData) and data.labels_are_raster and not apart:
        # Patches are found from all labels, so one that the split divides would leak test labels.
        on_train, on_val = replace(on_train, groups=None), replace(on_val, groups=None)
    return Trial(data, roles, model, on_train, on_val, screen)


def describe(data: Dataset, roles: np.ndarray) -> str:
    """Say what was read."""
    counts = np.bincount(roles, minlength=len(Role))
    lines = [
        f"{data.name}: {counts[Role.TRAIN]:,} training, {counts[Role.VAL]:,} validation and "
        f"{counts[Role.TEST]:,} test rows",
        f"  extent: {data.space.extent(data.coords)}",
        *(f"  left out, {reason}: {count:,}" for reason, count in data.left_out.items()),
        *(f"  {subject}: {note}" for subject, note in data.notes.items()),
    ]
    return "\n".join(lines)


def _ranges(data: Dataset, fitted: list[Raw], scene: np.ndarray | None) -> Ranges:
    """Return the ranges of the features, from the fitted rows and a sample of their scene."""
    ranges = Ranges.of(*(plain_values(raw, data.n_steps) for raw in fitted))
    if scene is None or not len(scene):
        return ranges
    # New scenes are compared with this whole scene, as its labelled pixels may be untypical of it.
    return replace(ranges, centre=Ranges.of(scene).centre)


def _schema(
    data: Dataset, train: np.ndarray, val: np.ndarray, ranges: Ranges, gap_shares: np.ndarray | None
) -> Schema:
    likelihood = likelihood_for(data.task, len(data.classes.names) if data.classes else 1)
    offset, scale = likelihood.scaling(data.target[train], data.target[val])
    space = data.space.centred_on(data.coords[train])
    return Schema(
        name=data.name,
        simulated=data.simulated,
        task=data.task,
        target_name=data.target_name,
        classes=data.classes,
        space=space,
        bands=data.bands,
        layout=data.layout if isinstance(data, TableData) else None,
        target_offset=offset,
        target_scale=scale,
        ranges=vars(ranges),
        gap_shares=gap_shares,
        extent=extent_of(data.coords, space),
        genuine=list(data.genuine),
    )
