"""The columns that a stack's trees learn from."""

import numpy as np

from stargeo.core.samples import Samples
from stargeo.core.ties import COARSE, snapped
from stargeo.learners.objective import flattened
from stargeo.methods.stacking.folds import Fold
from stargeo.methods.stacking.member import Member


def tree_columns(member: Member, samples: Samples, given: list[np.ndarray]) -> np.ndarray:
    """Return the features, the places if the member uses them, and its sources' means."""
    parts = [flattened(samples.features)]
    if samples.features.ndim == 3:  # A tree cannot subtract, and crops differ in how they change.
        parts.append(flattened(np.diff(samples.features, axis=1)))
    if member.place != "ignored":
        east, north, _ = member.ground.points(samples).T
        # Trees cut along axes, so the diagonals let them follow slanting borders.
        parts.append(np.column_stack([east, north, east + north, east - north]))
    parts += [snapped(outputs[:, :1], COARSE) for outputs in given]
    return np.hstack(parts, dtype=np.float32)


def n_tree_columns(member: Member) -> int:
    """Return about how many columns that makes."""
    series = 2 if member.setup.n_steps > 1 else 1
    return series * member.ground.n_columns + 4 * (member.place != "ignored")


def training_columns(member: Member, fold: Fold) -> np.ndarray:
    """Return the columns of a fold's training rows."""
    given = [source.within(fold) for source in member.sources]
    return tree_columns(member, member.rows.take(fold.train), given)


def held_columns(member: Member, fold: Fold) -> np.ndarray:
    """Return the columns of a fold's held rows."""
    given = [source.held_out([fold]) for source in member.sources]
    return tree_columns(member, member.rows.take(fold.held), given)
