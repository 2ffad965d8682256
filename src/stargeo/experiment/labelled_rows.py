"""Reading the labelled rows of a table or a scene, and turning them into samples."""

from dataclasses import replace

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.names import listed
from stargeo.core.samples import Samples
from stargeo.data.checks.lost_rows import LOST, loss_note
from stargeo.data.dataset import Dataset, SceneData, TableData
from stargeo.data.passes import holding_data, read_pixels
from stargeo.data.preprocessing import Raw, has_data
from stargeo.data.splits.roles import Role
from stargeo.data.subsets import only_rows
from stargeo.inference.fitted import FittedModel
from stargeo.inference.screening import Screen
from stargeo.inference.verdicts import REASONS, Verdict

# With more polygons than this, a few empty ones cannot spoil a split, so none are looked for.
MANY_POLYGONS = 5000


def fitted_rows(data: Dataset, roles: np.ndarray) -> list[np.ndarray]:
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
    return labelled_features(model, data, model.preprocessor.transform(raw, in_place=True), rows)


def labelled_features(
    model: FittedModel, data: Dataset, features: np.ndarray, rows: np.ndarray
) -> Samples:
    """Return the samples of some labelled rows whose features are already transformed."""
    period = None if data.time is None else data.time[rows]
    samples = model.with_features(features, data.coords[rows], period, data.target[rows])
    return replace(samples, groups=None if data.groups is None else data.groups[rows])


def without_empty_pixels(data: Dataset) -> Dataset:
    """Leave out pixels without data, so that the split gives no role to an empty polygon."""
    if not isinstance(data, SceneData) or data.groups is None or data.groups.max() > MANY_POLYGONS:
        return data
    seen = holding_data(data.scene, data.pixels)
    return only_rows(data, seen, REASONS[Verdict.EMPTY]) if 0 < seen.sum() < len(seen) else data


def without_lacking_pixels(data: SceneData, screen: Screen) -> Dataset:
    """Leave out the labelled pixels that cannot be predicted, and note what was lost."""
    [raw] = read_pixels(data.scene, [data.pixels])
    verdicts, tally = screen.sift(raw)
    lost = verdicts > Verdict.FILLED
    rest = only_rows(data, ~lost, "without the bands and dates that the others have")
    names = listed(sorted({name for kind, name in tally.causes if kind == Verdict.LACKING}))
    cause = f"{tally.rows[Verdict.LACKING]:,} of {len(lost):,} labelled pixels lack {names}"
    rest.notes = rest.notes | {LOST: loss_note(cause, data, data.target, rest.target)}
    return rest
