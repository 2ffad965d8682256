"""What linear models, forests and boosted trees share: they learn from flat rows of columns."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from stargeo.core.compiled import in_parallel, n_threads
from stargeo.learners.interface import Learner, Lesson
from stargeo.learners.objective import Objective, flattened, objective_of
from stargeo.likelihoods import Likelihood
from stargeo.training import History, TrainingSettings

ROWS_AT_ONCE, VALUES_AT_ONCE = 1 << 17, 1 << 24


@dataclass
class Fitting:
    """One lesson in progress, with its learning curve."""

    train: Objective
    val: Objective | None
    settings: TrainingSettings
    seed: int
    fine_tunes: bool
    n_threads: int
    history: History

    def check(self, epoch: float, on_train: np.ndarray, on_val: np.ndarray | None) -> bool:
        """Note the losses of some outputs. Return whether they are the best so far.

        Without validation rows, the latest outputs always are.
        """
        self.history.epoch.append(float(epoch))
        self.history.train_loss.append(self.train.loss(on_train))
        if self.val is None or on_val is None:
            return True
        self.history.val_loss.append(self.val.loss(on_val))
        return int(np.argmin(self.history.val_loss)) == len(self.history.val_loss) - 1


class Tabular(Learner):
    """A fit replaces a learner's attributes and never alters them, so branches can share them."""

    fits_differ = False

    likelihood: Likelihood

    @abstractmethod
    def learn(self, fitting: Fitting) -> None:
        """Fit to at least one row."""

    @abstractmethod
    def outputs(self, columns: np.ndarray) -> np.ndarray:
        """Return (rows, outputs). They are zero before any fit."""

    @classmethod
    def fit(
        cls, lessons: Sequence[Lesson], settings: TrainingSettings, label: str
    ) -> list[History]:
        threads_each = max(n_threads() // max(len(lessons), 1), 1)

        def teach(lesson: Lesson) -> History:
            learner, history = lesson.learner, History()
            assert isinstance(learner, cls)
            train, val = (
                objective_of(part, learner.likelihood) if part and len(part.rows) else None
                for part in (lesson.train, lesson.val)
            )
            if train:
                how = settings, lesson.seed, lesson.fine_tunes, threads_each
                fitting = Fitting(train, val, *how, history)
                if lesson.fine_tunes and settings.epochs == 0:
                    learner.check(fitting, 0)
                else:
                    learner.learn(fitting)
            return history

        # One lesson stays on this thread, where Ctrl-C can stop it.
        return in_parallel(teach, lessons) if len(lessons) > 1 else list(map(teach, lessons))

    def predict(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        count = len(features if rows is None else rows)
        step = min(ROWS_AT_ONCE, VALUES_AT_ONCE // int(np.prod(features.shape[1:])) + 1)
        outputs = np.empty((count, self.likelihood.n_outputs), np.float32)
        for start in range(0, count, step):
            part = slice(start, start + step)
            outputs[part] = self.outputs(flattened(features[part if rows is None else rows[part]]))
        return outputs

    def branch(self, n_shared: int = 0) -> Self:
        return copy(self)

    def check(self, fitting: Fitting, epoch: float) -> bool:
        """Note this learner's losses as it is now, and return whether they are the best so far."""
        on_val = self.outputs(fitting.val.columns) if fitting.val else None
        return fitting.check(epoch, self.outputs(fitting.train.columns), on_val)
