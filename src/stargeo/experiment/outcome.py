"""A trial with its predictions and scores: all that the files of a run are made from."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stargeo.data.splits.roles import Role
from stargeo.experiment.held_out import Listed, Scored
from stargeo.experiment.trial import Trial
from stargeo.inference.answer import Answer
from stargeo.inference.verdicts import Tally
from stargeo.scoring.blocks import N_BLOCKS
from stargeo.scoring.limits import score_limits
from stargeo.scoring.metrics import (
    Scores,
    Sums,
    class_sums,
    classification_scores,
    confusion,
    error_sums,
    regression_scores,
)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What `evaluate` found. Each score is computed when it is first asked for, and kept."""

    trial: Trial
    roles: np.ndarray  # the trial's, except that a test row without a prediction is unused
    notes: dict[str, str]  # what came to light while predicting; the data has the earlier notes
    # For validation and test rows, by stage label, in the order of `scored_rows(role)`.
    scored: dict[Role, dict[str, Scored]]  # A role without rows has no stages.
    test_blocks: np.ndarray  # the spatial block of each test row
    # For pictures: a table's rows, or a lattice of a scene's pixels `shown_spacing` apart.
    shown_coords: np.ndarray
    shown: Answer
    shown_rows: np.ndarray  # the labelled row of each, or -1
    shown_spacing: tuple[float, float] | None = None
    tally: Tally  # of all the rows or pixels that have a place
    unusable: dict[str, int]  # labelled rows that took no part, by the reason
    predicted_rows: np.ndarray = field(default_factory=lambda: np.arange(0))  # of a table's frame

    @property
    def val(self) -> dict[str, Answer]:
        """Each stage's predictions for the validation rows."""
        return self.answers(Role.VAL)

    @property
    def test(self) -> dict[str, Answer]:
        """Each stage's predictions for the test rows."""
        return self.answers(Role.TEST)

    @property
    def scored_role(self) -> Role:
        """The rows that tables and maps report on: test rows or, with none, validation rows."""
        return Role.TEST if self.test else Role.VAL

    def rows(self, role: Role) -> np.ndarray:
        """Return the labelled rows that have the role in the end."""
        return np.flatnonzero(self.roles == role)

    def scored_rows(self, role: Role) -> np.ndarray:
        """Return the rows behind a role's scores. Out-of-fold rows replace the validation rows."""
        return self.rows(role) if role == Role.TEST else np.sort(self.trial.unseen_rows())

    def name_of(self, role: Role) -> str:
        """Return what users are told that those rows are."""
        if role == Role.TEST:
            return "test"
        return "out-of-fold" if self.trial.model.method.out_of_fold else "validation"

    def listed(self, role: Role) -> Listed:
        """Return the out-of-fold rows, or the test rows if `evaluate` was asked to list them."""
        *_, last = self.scored[role].values()
        assert last.listed
        return last.listed

    def answers(self, role: Role) -> dict[str, Answer]:
        """Return each stage's predictions for the validation or the test rows."""
        return {label: stage.answer for label, stage in self.scored[role].items()}

    def scores(self, role: Role) -> dict[str, Scores]:
        """Return each stage's scores on the validation or the test rows."""
        return self._scores[role]

    def confusions(self, role: Role) -> dict[str, np.ndarray]:
        """Return each stage's confusion matrix, for a classification."""
        return self._confusions[role]

    def sums(self, answer: Answer, blocks: np.ndarray, n_blocks: int) -> Sums:
        """Return the sums that score an answer for the scored rows, in each block of them."""
        data = self.trial.data
        truth = data.target[self.scored_rows(self.scored_role)]
        if data.classes:
            return class_sums(truth, answer.prediction, len(data.classes.names), blocks, n_blocks)
        # Every fold has the same centre, so the folds' sums can be added.
        return error_sums(truth, answer, data.target.mean(), blocks, n_blocks)

    def test_sums(self) -> Sums:
        """Return all the sums that score the method in each spatial block of the test rows."""
        *_, last = self.scored[Role.TEST].values()
        return self.sums(last.answer, self.test_blocks.astype(np.int64), N_BLOCKS) | last.law_sums

    @cached_property
    def limits(self) -> dict[str, str]:
        """What must be said beside the scores, by subject."""
        roles = self.roles.copy()
        roles[self.scored_rows(self.scored_role)] = self.scored_role
        return score_limits(self.trial.data, roles)

    @cached_property
    def _confusions(self) -> dict[Role, dict[str, np.ndarray]]:
        data, found = self.trial.data, {}
        assert data.classes
        for role in (Role.VAL, Role.TEST):
            truth = data.target[self.scored_rows(role)]
            found[role] = {
                label: confusion(truth, answer.prediction, len(data.classes.names))
                for label, answer in self.answers(role).items()
            }
        return found

    @cached_property
    def _scores(self) -> dict[Role, dict[str, Scores]]:
        return {role: self._score(role) for role in (Role.VAL, Role.TEST)}

    def _score(self, role: Role) -> dict[str, Scores]:
        data, rows, scores = self.trial.data, self.scored_rows(role), {}
        true_mean = None if data.true_mean is None else data.true_mean[rows]
        for label, stage in self.scored[role].items():
            if data.classes:
                of_answer = classification_scores(self.confusions(role)[label])
            else:
                of_answer = regression_scores(data.target[rows], stage.answer, true_mean)
            scores[label] = of_answer | stage.law_scores
        return scores
