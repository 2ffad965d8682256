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
from stargeo.core.names import listed
from stargeo.core.samples import Samples
from stargeo.data.checks.extents import extent_of
from stargeo.data.checks.lost_rows import LOST, loss_note, without_rare_gaps
from stargeo.data.checks.ranges import Ranges
from stargeo.data.checks.training_rows import screened
from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.passes import holding_data, read_pixels
from stargeo.data.preprocessing import Preprocessor, Raw, has_data, plain_values
from stargeo.data.scene_sample import sample_pixels
from stargeo.data.splits.groups import with_groups
from stargeo.data.splits.roles import Role
from stargeo.data.subsets import only_rows
from stargeo.inference.fitted import FittedModel, Schema
from stargeo.inference.screening import REASONS, Screen, Verdict
from stargeo.methods.checks import require_learnt, require_suited

MANY_POLYGONS = 5000  # Among more, a few that hold no data decide nothing.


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
    data = _on_the_imagery(with_groups(copy(data)))
    trial = prepare(config, *split(config, data), **extras)
    if not isinstance(data, SceneData) or trial.data.groups is None or LOST not in trial.data.notes:
        return trial
    # Whole polygons can lack a band, and a class would be lost if those were the ones to train it.
    [raw] = read_pixels(data.scene, [data.pixels])
    verdicts, tally = trial.screen.sift(raw)
    del raw, trial
    lost = verdicts > Verdict.FILLED
    rest = only_rows(data, ~lost, "without the bands and dates that the others have")
    names = listed(sorted({name for kind, name in tally.causes if kind == Verdict.LACKING}))
    cause = f"{tally.rows[Verdict.LACKING]:,} of {len(lost):,} labelled pixels lack {names}"
    rest.notes = rest.notes | {LOST: loss_note(cause, data, data.target, rest.target)}
    return prepare(config, *split(config, rest), **extras)


def _on_the_imagery(data: Dataset) -> Dataset:
    """Leave out empty pixels before the split, lest a class's test or training polygon be one."""
    if not isinstance(data, SceneData) or data.groups is None or data.groups.max() > MANY_POLYGONS:
        return data
    seen = holding_data(data.scene, data.pixels)
    return only_rows(data, seen, REASONS[Verdict.EMPTY]) if 0 < seen.sum() < len(seen) else data


def prepare(config: Config, data: Dataset, roles: np.ndarray, **extras: Any) -> Trial:
    """Read the training and validation rows, and build a model for them that is yet to fit."""
    had_rows = (roles == Role.TRAIN).any()
    raw_train, raw_val = read_features(data, roles, [Role.TRAIN, Role.VAL])
    if had_rows and not len(raw_train):
        raise StargeoError(f"no training pixel of {data.name} holds data: check its nodata value")
    raw_train, raw_val = screened(data, [raw_train, raw_val], _fitted_rows(data, roles))
    fill_gaps = config["fill_gaps"]
    (raw_train, raw_val), shares = without_rare_gaps(data, roles, [raw_train, raw_val], fill_gaps)
    train, val = _fitted_rows(data, roles)
    ranges = Ranges.of(*(plain_values(raw, data.n_steps) for raw in (raw_train, raw_val)))
    # A scene's unlabelled pixels are in the same units, however unlike the labelled ones.
    scene = sample_pixels(data.scene) if isinstance(data, SceneData) else None
    if scene is not None and len(scene):
        ranges = replace(ranges, centre=Ranges.of(scene).centre)
    schema = replace(_schema(data, train, val), ranges=vars(ranges), gap_shares=shares)
    # Where validation holds out whole groups, so does the coding of categories by their effect.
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
    on_train, on_val = _labelled(model, data, features, train), labelled(model, data, raw_val, val)
    return Trial(data, roles, model, on_train, on_val, screen)


def _fitted_rows(data: Dataset, roles: np.ndarray) -> list[np.ndarray]:
    """Return the training rows and the validation rows, if there are enough."""
    train, val = np.flatnonzero(roles == Role.TRAIN), np.flatnonzero(roles == Role.VAL)
    if len(train) < 2 or not len(val):
        raise StargeoError(
            f"the split of {data.name} leaves {len(train)} training and {len(val)} validation "
            "rows, and a fit needs 2 and 1: give more labelled rows, or change the split"
        )
    return [train, val]


def read_features(data: Dataset, roles: np.ndarray, wanted: list[Role]) -> list[Raw]:
    """Return the raw features of each wanted role. Pixels without data lose their role."""
    row_sets = [np.flatnonzero(roles == role) for role in wanted]
    if isinstance(data, TableData):
        return [data.features.iloc[data.rows[rows]] for rows in row_sets]
    assert isinstance(data, SceneData)
    values = read_pixels(data.scene, [data.pixels[rows] for rows in row_sets])
    for index, rows in enumerate(row_sets):
        if not (seen := has_data(values[index])).all():
            roles[rows[~seen]] = Role.UNUSED
            values[index] = values[index][seen]
    return list(values)


def labelled(model: FittedModel, data: Dataset, raw: Raw, rows: np.ndarray) -> Samples:
    """Return the samples of some labelled rows. An array of raw features is changed in place."""
    return _labelled(model, data, model.preprocessor.transform(raw, in_place=True), rows)


def _labelled(model: FittedModel, data: Dataset, features: np.ndarray, rows: np.ndarray) -> Samples:
    period = None if data.time is None else data.time[rows]
    samples = model.with_features(features, data.coords[rows], period, data.target[rows])
    return replace(samples, groups=None if data.groups is None else data.groups[rows])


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


def _schema(data: Dataset, train: np.ndarray, val: np.ndarray) -> Schema:
    layout = data.layout if isinstance(data, TableData) else None
    scaling = (0.0, 1.0)
    if data.task == "regression":
        scaling = _target_scaling(data.target[train], data.target[val])
    space = data.space.centred_on(data.coords[train])
    return Schema(
        data.name, data.simulated, data.task, data.target_name, data.classes, space, data.bands,
        layout, *scaling, extent=extent_of(data.coords, space), genuine=list(data.genuine),
    )  # fmt: skip


def _target_scaling(train: np.ndarray, val: np.ndarray) -> tuple[float, float]:
    """Return the offset and the scale of a regression target."""
    if np.ptp(train) > 0:
        return float(train.mean()), float(train.std())
    # A constant has no scale. A tiny one keeps whatever a method adds to it out of sight.
    constant = float(train[0])
    return constant, float(np.abs(val - constant).max()) or 1e-9 * (abs(constant) or 1.0)
