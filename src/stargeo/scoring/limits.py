"""What a split's scores cannot speak for."""

import numpy as np

from stargeo.core.names import listed
from stargeo.data.dataset import Dataset
from stargeo.data.splits.roles import Role


def missing_classes(data: Dataset, roles: np.ndarray, role: Role) -> list[str]:
    """Return the classes that have no row in the role."""
    if not data.classes:
        return []
    counts = np.bincount(data.target[roles == role], minlength=len(data.classes.names))
    return [data.classes.names[index] for index in np.flatnonzero(counts == 0)]


def score_limits(data: Dataset, roles: np.ndarray) -> dict[str, str]:
    """Return, by subject, what must be said beside the scores."""
    role, verb = (Role.TEST, "tested") if (roles == Role.TEST).any() else (Role.VAL, "validated")
    limits = {}
    if untested := missing_classes(data, roles, role):
        limits[f"not {verb}"] = f"{listed(untested, 20)}, of which no row is held out"
    if (roles == Role.TRAIN).any() and (untrained := missing_classes(data, roles, Role.TRAIN)):
        limits["not trained"] = f"{listed(untrained, 20)}, of which no row is in training"
    if data.groups is not None and not data.simulated and not _is_later(data, roles, role):
        share = np.isin(data.groups[roles == role], data.groups[roles == Role.TRAIN]).mean()
        if share > 0.1:
            limits["not new places"] = (
                f"{share:.0%} of the scored rows share a group ({data.grouped_by}) with training "
                "rows; split=auto scores new ones"
            )
    return limits


def _is_later(data: Dataset, roles: np.ndarray, role: Role) -> bool:
    """Return whether the scores are of a forecast, which is meant to be for the same sites."""
    if data.time is None or not (roles == Role.TRAIN).any() or not (roles == role).any():
        return False
    return bool(data.time[roles == role].min() > data.time[roles == Role.TRAIN].max())
