"""Fitting the mean function by generalised least squares, in turn with the covariance."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stargeo.core.samples import Samples
from stargeo.gp.folds import deal
from stargeo.learners import Learner, Lesson, teach
from stargeo.methods.interface import Setup
from stargeo.methods.kriging.cross_fitting import (
    FOLDS,
    cross_fit,
    fit_committee,
    fit_rival_folds,
    mixture,
    needs_folds,
    plain_mixture,
)
from stargeo.methods.kriging.kriged import Kriged
from stargeo.methods.kriging.means import Average, Committee, Mean, Mixture
from stargeo.methods.kriging.rivals import fit_rivals, has_rivals, shares
from stargeo.methods.kriging.settings import GlsSettings
from stargeo.training import Examples, History, TrainingSettings

# A restart is kept unless its loss is higher by this share. New learners differ from each other,
# so the average of their refits is better.
CLEAR_GAIN = 0.02
# A few validation rows cannot rank the two. They can only show that a restart has failed.
CLEAR_GAIN_ON_FEW = 0.25
# A refit has more rows and is averaged with others, so it can train this many times as long as
# the fit that validated best without overfitting.
REFIT_LENGTH = 1.5
RESIDUAL_FOLDS = 4
LEAST_SHARE = 0.1  # of the rivals together. Less gains too little to tell from chance.


@dataclass(frozen=True)
class Recipe:
    """A way to train the mean function."""

    start: Learner | None  # None starts anew
    settings: TrainingSettings
    epochs: int = 0  # to train for when no rows are left to stop by

    @property
    def fine_tunes(self) -> bool:
        return self.start is not None


class GlsFit:
    """Takes a `Kriged` from the plain learner to one that was fitted under the GLS loss."""

    unseen: np.ndarray  # the best learner's `_unseen_mean`

    def __init__(self, setup: Setup, settings: GlsSettings, kriged: Kriged, plain: Learner) -> None:
        self.setup, self.settings, self.kriged = setup, settings, kriged
        self.learner = plain  # the best so far
        self.recipe = Recipe(plain, setup.training)  # which made it

    def alternate(
        self, train: Samples, val: Samples, rows: Samples, label: str
    ) -> dict[str, History]:
        """Update the learner and then the covariance, `rounds` times. Return the curves."""
        curves, self.kriged.plain = {}, self.kriged.mean
        margin = CLEAR_GAIN_ON_FEW if needs_folds(train, val) else CLEAR_GAIN
        for turn in range(1, self.settings.rounds + 1):
            name = f"{label} round {turn}"
            curves[name] = self._update_learner(rows, turn, name, margin)
            self.kriged.mean = Average([self.learner])
            # This also sets the intercept, which the GLS loss barely constrains.
            self.unseen = self._unseen_mean(rows)
            self.kriged.effect.fit(rows.target - self.unseen, keep_form=turn < self.settings.rounds)
        return curves

    def finish(self, train: Samples, val: Samples, rows: Samples) -> None:
        """With the way to train chosen, calibrate, and let the validation rows train too."""
        if needs_folds(train, val):
            n_folds = max(FOLDS, self.settings.refits)
            return cross_fit(self.kriged, self._fit_folds, train, val, n_folds)
        if has_rivals(self.setup, rows):
            self._mix_with_rivals(rows)
        self.kriged.condition(rows)
        if self.settings.refits:
            self.kriged.mean = self._refitted(rows)
            self.kriged.recondition(rows)

    def _mix_with_rivals(self, rows: Samples) -> None:
        """Give the rivals the shares that the validation rows support, unless those are tiny."""
        kriged, (train, _) = self.kriged, self.kriged.gls_examples(rows)
        parts = [kriged.mean, *fit_rivals(self.setup, rows, [train])]
        means = np.column_stack([part.at(rows) for part in parts])
        target = rows.target - kriged.effect.located_trend()
        found = shares(*kriged.effect.slopes(target, means, on_val=True))
        if found[1:].sum() > LEAST_SHARE:
            means[:, 0] = self.unseen
            kriged.mean = Mixture(parts, found, 0.0)
            kriged.effect.fit(rows.target - means @ found, keep_form=True)

    def _update_learner(self, rows: Samples, turn: int, label: str, margin: float) -> History:
        """Train in each way, keep the learner that validates best, and return its curve."""
        training, (train, val) = self.setup.training, self.kriged.gls_examples(rows)
        recipes = [Recipe(self.learner, training)]
        if (rate := self.settings.restart_rate) and not self.learner.starts_anew:
            # The plain fit has learnt some of the spatial effect, which is hard to unlearn.
            anew = training, len(train.rows), rate, self.settings.restart_decay
            recipes.append(Recipe(None, self.learner.for_restart(*anew)))
        tried: list[tuple[History, Learner, Recipe]] = []
        for recipe in recipes:
            learner = self._first_learner(recipe.start, 0)
            lesson = Lesson(learner, train, val, self.setup.seed + turn, recipe.fine_tunes)
            [curve] = teach([lesson], recipe.settings, label)
            tried.append((curve, learner, recipe))
        is_clear = min(tried[0][0].val_loss) < (1 - margin) * min(tried[-1][0].val_loss)
        curve, self.learner, recipe = tried[0 if is_clear else -1]
        epochs = math.ceil(REFIT_LENGTH * curve.epoch[np.argmin(curve.val_loss)])
        self.recipe = replace(recipe, epochs=min(epochs, training.epochs or epochs))
        return curve

    def _unseen_mean(self, rows: Samples) -> np.ndarray:
        """Return the mean at the located rows, out of fold if the learner overfits its own."""
        kriged, effect, recipe = self.kriged, self.kriged.effect, self.recipe
        mean, train = kriged.mean.at(rows).copy(), effect.train_rows
        if not self.learner.overfits:
            return mean
        groups = None if rows.groups is None else rows.groups[train]
        folds = deal(effect.points(rows.coords[train]), groups, RESIDUAL_FOLDS, in_blocks=False)
        if folds.max() + 1 < RESIDUAL_FOLDS:
            return mean
        lessons = []
        for fold in range(RESIDUAL_FOLDS):
            *factor, seen, _ = effect.decorrelation_among(train[folds != fold], train[:0])
            examples = Examples(rows.features, kriged.gls_loss(rows, *factor), seen)
            learner = self._first_learner(recipe.start, fold)
            lessons.append(Lesson(learner, examples, None, self.setup.seed, recipe.fine_tunes))
        epochs = round(recipe.epochs / REFIT_LENGTH)
        teach(lessons, replace(recipe.settings, epochs=epochs, patience=0), "folds")
        level = mean[train].mean()  # The GLS loss leaves each learner's own level loose.
        for fold, lesson in enumerate(lessons):
            outputs = lesson.learner.predict(rows.features, train)[:, 0]
            mean[train[folds == fold]] = (outputs - outputs.mean() + level)[folds == fold]
        return mean

    def _refitted(self, rows: Samples) -> Mean:
        """Return the mean with each of its parts fitted anew, to the validation rows as well."""
        recipe, (train, val) = self.recipe, self.kriged.gls_examples(rows)
        both = replace(train, rows=np.concatenate([train.rows, val.rows]))
        count = self.settings.refits if self.learner.fits_differ else 1
        learners = [self._first_learner(recipe.start, number) for number in range(count)]
        lessons = [
            Lesson(learner, both, None, self.setup.seed + number, recipe.fine_tunes)
            for number, learner in enumerate(learners)
        ]
        teach(lessons, replace(recipe.settings, epochs=recipe.epochs, patience=0), "GLS refit")
        if isinstance(mean := self.kriged.mean, Mixture):
            return replace(mean, parts=[Average(learners), *fit_rivals(self.setup, rows, [both])])
        return Average(learners)

    def _fit_folds(self, rows: Samples, folds: np.ndarray) -> None:
        """Fit a committee by least squares, and from it one by GLS."""
        kriged, effect, recipe = self.kriged, self.kriged.effect, self.recipe
        with_rivals = has_rivals(self.setup, rows)
        plain = kriged.plain = plain_mixture(self.setup, rows, folds, with_rivals)
        # This covariance only serves the GLS loss, so its form is not chosen anew.
        effect.fit(rows.target - plain.unseen(rows, folds), keep_form=True)
        committee = plain.parts[0]
        assert isinstance(committee, Committee)

        def examples(train: np.ndarray, val: np.ndarray) -> tuple[Examples, Examples]:
            neighbours, weights, train, val = effect.decorrelation_among(train, val)
            loss = kriged.gls_loss(rows, neighbours, weights)
            return Examples(rows.features, loss, train), Examples(rows.features, loss, val)

        for _ in range(self.settings.rounds):
            learners = [
                self._first_learner(member if recipe.fine_tunes else None, fold)
                for fold, member in enumerate(committee.learners)
            ]
            how = recipe.settings, self.setup.seed, recipe.fine_tunes
            committee = fit_committee(learners, rows, folds, examples, *how)
            rivals = fit_rival_folds(self.setup, rows, folds, examples) if with_rivals else []
            kriged.mean = mixture([committee, *rivals], rows, folds, effect.slopes)
            effect.fit(rows.target - kriged.mean.unseen(rows, folds))

    def _first_learner(self, start: Learner | None, number: int) -> Learner:
        return start.branch() if start else self.setup.new_learner(number)
