"""Fitting on few rows, by a committee of learners that each leave one fold out.

A learner nearly interpolates a small sample, so its own residuals say little of its errors. Here
every row has a member that never saw it, and the covariance is fitted to those residuals.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from stargeo.core.samples import Samples
from stargeo.gp.folds import deal, lie_apart
from stargeo.gp.nngp import LEAST_VARIANCE
from stargeo.learners import Learner, Lesson, teach
from stargeo.methods.interface import Setup
from stargeo.methods.kriging.kriged import Kriged
from stargeo.methods.kriging.means import Committee, Mean, Mixture
from stargeo.methods.kriging.rivals import fit_rivals, shares
from stargeo.training import Examples, TrainingSettings

MOST_TO_CROSS_FIT = 1000  # rows, or groups of rows
LEAST_TO_VALIDATE = 50  # rows or groups that training has no part of
FOLDS = 8
LEAST_FOLDS = 3  # one to leave out, one to stop by and one to learn from

# Given rows and their folds, fits the means and the effect of a `Kriged`.
FitFolds = Callable[[Samples, np.ndarray], None]
# Puts the rows to learn from, and those to stop by, under a loss.
UnderLoss = Callable[[np.ndarray, np.ndarray], tuple[Examples, Examples]]
# Regresses a target on some means, and gives the slopes with their precision matrix.
Slopes = tuple[np.ndarray, np.ndarray]
Regress = Callable[[np.ndarray, np.ndarray], Slopes]


def needs_folds(train: Samples, val: Samples) -> bool:
    """Say whether the validation rows are too few to calibrate on, or all at training sites."""
    n_train = train.n_groups
    n_new = len(val)
    if train.groups is not None and val.groups is not None:
        n_new = len(np.setdiff1d(val.groups, train.groups))
    if n_train + n_new <= MOST_TO_CROSS_FIT:
        return True
    # A forecast predicts the training sites again, so validation rows at those sites count.
    is_forecast = (
        train.time is not None and val.time is not None and (val.time > train.time.max()).all()
    )
    return (len(val) if is_forecast else n_new) < LEAST_TO_VALIDATE


def finish_plain(setup: Setup, kriged: Kriged, train: Samples, val: Samples, rows: Samples) -> None:
    """End a fit whose mean stays a least squares one."""

    def fit_folds(rows: Samples, folds: np.ndarray) -> None:
        if setup.n_features:
            kriged.mean = plain_mixture(setup, rows, folds, with_rivals=False)
        kriged.effect.fit(rows.target - kriged.mean.unseen(rows, folds))

    if needs_folds(train, val):
        cross_fit(kriged, fit_folds, train, val)
    else:
        kriged.condition(rows)


def cross_fit(
    kriged: Kriged, fit_folds: FitFolds, train: Samples, val: Samples, n_folds: int = FOLDS
) -> None:
    """End a fit by folds: first without the validation rows, to score them, and then with them."""
    effect = kriged.effect
    in_blocks = bool(len(val)) and lie_apart(*map(effect.points, (train.coords, val.coords)))

    def fit(rows: Samples) -> None:
        kriged.locate(rows, len(rows))
        groups = rows.groups if rows.n_groups >= LEAST_FOLDS else None
        folds = deal(effect.points(rows.coords), groups, n_folds, in_blocks)
        fit_folds(rows, folds)
        kriged.cross_validate(rows, folds)

    fit(train)
    held_out, kriged.held_out_skew = kriged.predict(val), kriged.skew
    fit(train.join(val))
    effect.heed(held_out, val.target, val.groups)


def plain_mixture(setup: Setup, rows: Samples, folds: np.ndarray, with_rivals: bool) -> Mixture:
    """Fit a committee of the configured learner by least squares, and perhaps its rivals."""
    every = setup.examples(rows)

    def examples(train: np.ndarray, val: np.ndarray) -> tuple[Examples, Examples]:
        return replace(every, rows=train), replace(every, rows=val)

    learners = [setup.new_learner(fold) for fold in range(folds.max() + 1)]
    committee = fit_committee(learners, rows, folds, examples, setup.training, setup.seed)
    rivals = fit_rival_folds(setup, rows, folds, examples) if with_rivals else []
    return mixture([committee, *rivals], rows, folds, partial(_least_squares, rows.n_groups))


def fit_committee(
    learners: list[Learner],
    rows: Samples,
    folds: np.ndarray,
    examples: UnderLoss,
    settings: TrainingSettings,
    seed: int,
    fine_tunes: bool = False,
) -> Committee:
    """Member k never sees fold k, stops early by the fold after it, and learns from the rest."""
    lessons = []
    for fold, learner in enumerate(learners):
        after = (folds - fold) % len(learners)
        parts = examples(np.flatnonzero(after > 1), np.flatnonzero(after == 1))
        lessons.append(Lesson(learner, *parts, seed + fold, fine_tunes))
    teach(lessons, settings, "folds")
    centres = [learner.predict(rows.features).mean(dtype=float) for learner in learners]
    return Committee(learners, np.array(centres))


def fit_rival_folds(
    setup: Setup, rows: Samples, folds: np.ndarray, examples: UnderLoss
) -> list[Mean]:
    """Member k learns from all but fold k, as it needs no rows to stop by."""
    others = [np.flatnonzero(folds != fold) for fold in range(folds.max() + 1)]
    return fit_rivals(setup, rows, [examples(train, train[:0])[0] for train in others])


def mixture(parts: list[Mean], rows: Samples, folds: np.ndarray, regress: Regress) -> Mixture:
    """Weight committees by the regression of the target on their members' unseen answers."""
    unseen = np.column_stack([part.unseen(rows, folds) for part in parts])
    return Mixture(parts, shares(*regress(rows.target, unseen)), float(rows.target.mean()))


def _least_squares(n_groups: int, target: np.ndarray, means: np.ndarray) -> Slopes:
    moments = np.cov(means, target, rowvar=False)
    among, with_target = moments[:-1, :-1], moments[:-1, -1]
    slopes = np.linalg.pinv(among, rcond=1e-8) @ with_target
    noise = max(moments[-1, -1] - slopes @ with_target, LEAST_VARIANCE)
    return slopes, n_groups * among / noise
