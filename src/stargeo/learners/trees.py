"""`model=trees`: gradient boosting by LightGBM, under any of our losses."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stargeo.learners.ensemble import Ensemble
from stargeo.learners.objective import Objective
from stargeo.learners.tabular import Fitting, Tabular
from stargeo.likelihoods import Likelihood

ROUNDS_PER_EPOCH = 10  # Ten rounds learn about as much as a network's pass over the rows.
ROUNDS_PER_CHECK = 5
MOST_ROUNDS = 2000
STEADY_LENGTH = 10  # rounds x learning rate, when there are too few rows to stop by
LEAST_PROGRESS = 1e-3  # as a share of the validation loss
WIDE = 50  # With this many columns, each tree sees fewer of them, in coarser bins.
VALUES_PER_THREAD = 100_000  # With fewer, threads wait for each other longer than they work.


def lightgbm_parameters(
    n_rows: int, n_columns: int, n_outputs: int, leaves: int, learning_rate: float, seed: int
) -> dict[str, Any]:
    """Return settings that suit the size of the data, and give one result on any threads."""
    # Without a cap on the step, rare classes make the loss diverge.
    classes = {"num_class": n_outputs, "max_delta_step": 2} if n_outputs > 1 else {}
    return classes | {
        "learning_rate": learning_rate,
        "max_bin": 63 if n_columns >= WIDE else 255,
        "num_leaves": leaves,
        "min_data_in_leaf": int(np.clip(n_rows // 50, 2, 20)),
        "lambda_l2": 1.0,
        "feature_fraction": 0.3 if n_columns >= WIDE else 0.8,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }


@dataclass
class Trees(Tabular):
    """A constant, plus the trees of each fit. A branch boosts on from its parent's outputs."""

    overfits = True

    leaves: int
    learning_rate: float
    likelihood: Likelihood

    def __post_init__(self) -> None:
        self.constant = np.zeros(self.likelihood.n_outputs)
        self.ensembles: list[Ensemble] = []

    def outputs(self, columns: np.ndarray) -> np.ndarray:
        start = np.tile(self.constant, (len(columns), 1))
        return sum((each.outputs(columns, len(self.constant)) for each in self.ensembles), start)

    def learn(self, fitting: Fitting) -> None:
        if not fitting.fine_tunes:
            self.constant, self.ensembles = self.likelihood.constant(fitting.train.target), []
        booster = self._booster(fitting)
        if booster is None:
            self.check(fitting, 0)
        elif n_rounds := self._boost(booster, fitting):
            self.ensembles = [*self.ensembles, Ensemble.from_booster(booster, n_rounds)]

    def state(self) -> dict[str, Any]:
        return {"constant": self.constant, "ensembles": [vars(each) for each in self.ensembles]}

    def restore(self, state: dict[str, Any]) -> None:
        self.constant = state["constant"]
        self.ensembles = [Ensemble(**each) for each in state["ensembles"]]

    def _booster(self, fitting: Fitting) -> Any:
        """Return a booster that starts from our outputs, or None if no column can be cut."""
        import lightgbm

        (n_rows, n_columns), n_outputs = fitting.train.columns.shape, len(self.constant)
        sizes = n_rows, n_columns, n_outputs, self.leaves
        parameters = lightgbm_parameters(*sizes, self.learning_rate, fitting.seed) | {
            "objective": "none",
            "num_threads": min(fitting.n_threads, n_rows * n_columns // VALUES_PER_THREAD + 1),
        }

        def dataset(rows: Objective, reference: Any = None) -> Any:
            start = self.outputs(rows.columns).ravel("F")
            return lightgbm.Dataset(
                rows.columns, init_score=start, reference=reference, params=parameters
            )

        train = dataset(fitting.train).construct()
        if not any(map(train.feature_num_bin, range(n_columns))):
            return None
        booster = lightgbm.Booster(parameters, train)
        return booster.add_valid(dataset(fitting.val, train), "val") if fitting.val else booster

    def _boost(self, booster: Any, fitting: Fitting) -> int:
        """Add trees until the validation loss stops falling. Return the best number of rounds."""
        n_outputs, patience = len(self.constant), fitting.settings.patience
        # Each class's tree steps as if the others stood still. Friedman's factor makes up for it.
        caution = n_outputs / max(n_outputs - 1, 1)

        def derivatives(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            gradient, curvature = fitting.train.derivatives(scores.reshape(len(scores), -1))
            return gradient.reshape(scores.shape), caution * curvature.reshape(scores.shape)

        def is_best(n_rounds: int) -> bool:
            on_val = _scores(booster.eval_valid) if fitting.val else None
            return fitting.check(n_rounds / ROUNDS_PER_EPOCH, _scores(booster.eval_train), on_val)

        if fitting.fine_tunes:
            is_best(0)
        best = 0
        for n_rounds in range(ROUNDS_PER_CHECK, self._most_rounds(fitting) + 1, ROUNDS_PER_CHECK):
            for _ in range(ROUNDS_PER_CHECK):
                booster.update(fobj=derivatives)
            if is_best(n_rounds):
                best = booster.current_iteration()  # A round that finds no cut is not counted.
            losses = fitting.history.val_loss
            if 0 < patience < len(losses) and (
                min(losses[-patience:]) >= (1 - LEAST_PROGRESS) * min(losses[:-patience])
            ):
                break
        return best

    def _most_rounds(self, fitting: Fitting) -> int:
        if fitting.settings.epochs:
            return ROUNDS_PER_EPOCH * fitting.settings.epochs
        if fitting.val and fitting.settings.patience:
            return MOST_ROUNDS
        return min(math.ceil(STEADY_LENGTH / self.learning_rate), MOST_ROUNDS)


def _scores(evaluate: Any) -> np.ndarray:
    """Return the outputs that a booster keeps up to date, which it shows only to a metric."""
    shown = []

    def metric(scores: np.ndarray, _: Any) -> list[Any]:
        shown.append(scores.reshape(len(scores), -1))
        return []

    evaluate(metric)
    return shown[0]
