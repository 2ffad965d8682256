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
from stargeo.learners import Learner, Lesson, teach
from stargeo.methods.interface import Setup
from stargeo.methods.kriging.kriged import Kriged
from stargeo.methods.kriging.means import Committee
from stargeo.training import Examples, TrainingSettings

MOST_TO_CROSS_FIT = 1000  # rows, or groups of rows
LEAST_TO_VALIDATE = 50  # rows or groups that training has no part of
FOLDS = 8
LEAST_FOLDS = 3  # one to leave out, one to stop by and one to learn from

# Given rows and their folds, fits the means and the effect of a `Kriged`.
FitFolds = Callable[[Samples, np.ndarray], None]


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
    if needs_folds(train, val):
        cross_fit(kriged, partial(fit_plain_folds, setup, kriged), train, val)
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
        plain = kriged.plain.unseen(rows, folds) if kriged.plain else None
        effect.cross_validate(folds, rows.target, kriged.mean.unseen(rows, folds), plain)

    fit(train)
    held_out = kriged.predict(val)
    fit(train.join(val))
    effect.heed(held_out, val.target, val.groups)


def fit_plain_folds(setup: Setup, kriged: Kriged, rows: Samples, folds: np.ndarray) -> None:
    """Fit a committee by least squares, if there are features, and the effect to what it misses."""
    if setup.n_features:
        every = setup.examples(rows)

        def examples(train: np.ndarray, val: np.ndarray) -> tuple[Examples, Examples]:
            return replace(every, rows=train), replace(every, rows=val)

        learners = [setup.new_learner(fold) for fold in range(folds.max() + 1)]
        committee = fit_committee(learners, rows, folds, examples, setup.training, setup.seed)
        committee.shrink(*_slope(rows, committee.unseen(rows, folds)))
        kriged.mean, kriged.plain = committee, None
    kriged.effect.fit(rows.target - kriged.mean.unseen(rows, folds))


def fit_committee(
    learners: list[Learner],
    rows: Samples,
    folds: np.ndarray,
    examples: Callable[[np.ndarray, np.ndarray], tuple[Examples, Examples]],
    settings: TrainingSettings,
    seed: int,
    fine_tunes: bool = False,
) -> Committee:
    """Member k never sees fold k, stops early by the fold after it, and learns from the rest.

    `examples` puts the rows to learn from, and those to stop by, under a loss.
    """
    lessons = []
    for fold, learner in enumerate(learners):
        after = (folds - fold) % len(learners)
        parts = examples(np.flatnonzero(after > 1), np.flatnonzero(after == 1))
        lessons.append(Lesson(learner, *parts, seed + fold, fine_tunes))
    teach(lessons, settings, "folds")
    centres = [learner.predict(rows.features).mean(dtype=float) for learner in learners]
    return Committee(learners, np.array(centres), float(rows.target.mean()))


def _slope(rows: Samples, mean: np.ndarray) -> tuple[float, float]:
    """Return the least squares slope of the target on a mean function, and its variance."""
    mean, target = mean - mean.mean(), rows.target - rows.target.mean()
    spread = np.mean(mean**2) or 1.0
    slope = np.mean(mean * target) / spread
    noise = np.mean((target - slope * mean) ** 2)
    return float(slope), float(noise / spread / rows.n_groups)
