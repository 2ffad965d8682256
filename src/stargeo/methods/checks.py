"""A fit that has learnt nothing stops the run, as its map and scores would pass for a result."""

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.methods.interface import Method

FIRST_LOOK = 2000  # rows, which are enough for all but the weakest fits
CHUNK = 16_384


def require_suited(method: Method, name: str) -> None:
    """Refuse a method that is for another task, or that could only give a constant."""
    if method.setup.task not in method.tasks:
        raise StargeoError(
            f"{method.label} is for {method.tasks[0]}, and {name} is {method.setup.task}: "
            "choose another method, such as star_gp, or set dataset.task"
        )
    if method.needs_features and not method.setup.n_features:
        raise StargeoError(
            f"{name} has no features, so {method.label} could only predict a constant: use "
            "method=star_gp, which predicts from location, or name some in dataset.features"
        )


def require_learnt(method: Method, train: Samples, val: Samples) -> None:
    """Refuse a fitted method that does no better than a constant on its own training rows."""
    some = train.take(slice(None, None, len(train) // FIRST_LOOK + 1))
    # Some methods end with a fit to the validation rows as well.
    if not any(_beats_constant(method, parts) for parts in ([some], [train], [train, val])):
        raise StargeoError(
            f"{method.label} fits its own training rows no better than a constant does: "
            f"{_cause(method, train)}"
        )


def _beats_constant(method: Method, parts: list[Samples]) -> bool:
    chunks = (chunk for part in parts for chunk in part.chunks(CHUNK))
    outputs = np.concatenate([method.predict(chunk).outputs for chunk in chunks]).astype(float)
    target = np.concatenate([part.target for part in parts])
    # Outputs that are not finite have a message of their own, when the predictions are written.
    return not np.isfinite(outputs).all() or method.setup.likelihood.beats_constant(outputs, target)


def _cause(method: Method, train: Samples) -> str:
    training = method.setup.training
    if np.ptp(train.target) == 0:
        return "they are all of one class; label the others in more places, or change the split"
    if method.setup.n_features and not np.ptp(train.features, axis=0).any():
        return "no feature varies among them; check dataset.features, or use method=star_gp"
    if steps := method.settings().get("steps"):
        return f"method.steps={steps} may be too few, or the features tell nothing of the target"
    if training.epochs:
        return f"training.epochs={training.epochs} may be too few, so raise it or leave it out"
    if training.learning_rate != type(training).learning_rate:
        return f"training.learning_rate={training.learning_rate:g} may not suit, so leave it out"
    return (
        "check that dataset.features bear on dataset.target, and that no setting cuts the fit short"
    )
