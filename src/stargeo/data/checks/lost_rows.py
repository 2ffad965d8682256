"""Labelled rows whose gaps are too rare or too long to learn from."""

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.names import listed
from stargeo.data.checks.gaps import gap_limits, gap_shares, longest_gaps
from stargeo.data.dataset import Dataset, SceneData
from stargeo.data.preprocessing import Raw, plain_values
from stargeo.data.splits.roles import Role

LOST = "left out of the fit"  # the subject of the note
REMEDY = "leave that out of the features, or add fill_gaps=true to fill the gaps"


def without_rare_gaps(
    data: Dataset, roles: np.ndarray, raws: list[Raw], fill_gaps: bool
) -> tuple[list[Raw], np.ndarray]:
    """Take the role from training and validation rows that would get no prediction.

    Return the features of the others, and the `gap_shares` to judge new rows by.
    """
    gaps = np.concatenate([longest_gaps(plain_values(raw, data.n_steps)) for raw in raws])
    shares = gap_shares(gaps, data.n_steps)
    if fill_gaps:
        return raws, shares
    present = shares[-1] < 1  # A feature that no row has is ignored.
    if (is_scene := isinstance(data, SceneData)) and shares[-1, present].any():
        shares = gap_shares(gaps[(gaps[:, present] < data.n_steps).all(axis=1)], data.n_steps)
    lacking = (gaps > gap_limits(shares, is_scene)) & present
    if not (lost := lacking.any(axis=1)).any():
        return raws, shares
    count = f"{lost.sum():,} of {len(lost):,} training and validation rows"
    cause = f"{count} lack {listed(np.array(data.bands)[lacking.any(axis=0)])}"
    if lost.mean() > 0.5:
        raise StargeoError(f"{cause}: {REMEDY}")
    train, val = np.flatnonzero(roles == Role.TRAIN), np.flatnonzero(roles == Role.VAL)
    roles[np.append(train, val)[lost]] = Role.UNUSED
    note = loss_note(cause, data, data.target[train], data.target[roles == Role.TRAIN])
    data.notes.setdefault(LOST, note)
    kept = np.split(~lost, [len(train)])
    return [raw[keep] for raw, keep in zip(raws, kept, strict=True)], shares


def loss_note(cause: str, data: Dataset, before: np.ndarray, after: np.ndarray) -> str:
    """Word the loss of some rows, given the targets that could train before it and after."""
    if data.classes and len(gone := np.setdiff1d(before, after)):
        cause += f", so the map cannot show {listed(data.classes.names[index] for index in gone)}"
    return f"{cause}; to use them, {REMEDY}"
