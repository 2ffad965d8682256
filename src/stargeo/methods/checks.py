"""A fit that has learnt nothing stops the run, as its map and scores would pass for a result."""

import numpy as np
from scipy.special import entr

from stargeo.core.errors import StargeoError
from stargeo.core.samples import Samples
from stargeo.methods.interface import Method
from stargeo.training.losses import cross_entropies

FIRST_LOOK = 2000  # rows, which are enough for all but the weakest fits
CHUNK = 16_384
ROUNDING = 1e-9


def require_features(method: Method, name: str) -> None:
    """Refuse to fit a method that could only give a constant."""
    if method.needs_features and not method.setup.n_features:
        raise StargeoError(
            f"{name} has no features, so {method.label} could only predict a constant: use "
            "method=star_gp, which predicts from location, or name some in dataset.features"
        )


def require_learnt(method: Method, train: Samples, val: Samples) -> None:
    """Refuse a fitted method that does no better than a constant on its own training rows."""
    if np.ptp(train.target) == 0 and method.setup.task == "regression":
        return  # A constant is the right answer.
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
    if not np.isfinite(outputs).all():
        return True  # That has a message of its own, when the predictions are written.
    if method.setup.task == "regression":
        # Some methods minimise the absolute error, whose best constant is the median.
        errors, target = outputs[:, 0] - target, target.astype(float)
        ours = np.array([np.mean(errors**2), np.mean(np.abs(errors))])
        bars = np.array([target.var(), np.mean(np.abs(target - np.median(target)))])
        return bool((ours < (1 - ROUNDING) * bars).any())
    shares = np.bincount(target) / len(target)
    if cross_entropies(outputs, target).mean() < (1 - ROUNDING) * entr(shares).sum():
        return True
    # A few confident mistakes can spoil the loss of a good map. Luck must not pass for one.
    luck = 3 * np.sqrt(shares.max() * (1 - shares.max()) / len(target))
    return bool(np.mean(outputs.argmax(axis=1) == target) > shares.max() + luck)


def _cause(method: Method, train: Samples) -> str:
    training = method.setup.training
    if method.setup.task == "classification" and np.ptp(train.target) == 0:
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
