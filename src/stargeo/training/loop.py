"""The training loop: Adam with a decaying rate and early stopping."""

import logging
import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from stargeo.core.errors import StargeoError
from stargeo.training.jobs import Examples, History, Job
from stargeo.training.losses import Gls, constant_loss
from stargeo.training.plan import GLS_ROWS_AT_ONCE
from stargeo.training.schedule import Schedule, Shuffler

LEAST_PROGRESS = 1e-4  # as a share of the loss
LEARNT = 0.99  # A new network has begun to learn at this share of a constant's training loss.
# Training has diverged at this multiple of the starting loss, taken as at least 0.1.
BLOW_UP = 100
RATE_DROP = 0.2
SAFE_RATE = 0.01  # A rate just too low to blow up still kills ReLU units.
MOST_DROPS = 6
LEAST_VAL_ROWS = 8192

log = logging.getLogger(__name__)


class Engine(Protocol):
    """Does the arithmetic of one job. What it evaluates and hands out is a running average of
    the weights, which is rid of most of the noise of the last steps.
    """

    def descend(self, batches: np.ndarray, rates: np.ndarray) -> float:
        """Take a step for each batch of training rows, at its rate. Return their mean loss."""

    def evaluate(self, rows: np.ndarray) -> float:
        """Return the mean loss of some rows of `val`, or of `train` if there is no `val`."""

    def weights(self) -> Any:
        """Return a copy of the weights."""

    def restart(self, weights: Any) -> None:
        """Go back to these weights, and forget Adam's moments."""

    def finish(self, weights: Any) -> None:
        """Leave these weights in the job's network, on the CPU."""


def run_job(
    job: Job, engine: Engine, schedule: Schedule, patience: int, history: History, label: str
) -> Iterator[float]:
    """Train, filling in `history`. Every so often, yield the share of the work that is done."""
    random, size = np.random.default_rng(job.seed), schedule.batch_size
    stream = _shuffled(job.train, size, random)
    val_rows = _sample(job.val or job.train, schedule.check_every * size // 4, random)
    first_loss, best_weights = engine.evaluate(val_rows), engine.weights()
    best_loss, has_learnt = first_loss if job.fine_tunes else math.inf, job.fine_tunes
    constant = math.inf if job.fine_tunes else constant_loss(job.train.loss, job.train.rows)
    if not math.isfinite(first_loss):
        raise _failure(job, label)
    # Progress is measured from the first check, since a trained network gets worse at first.
    record, record_step = math.inf, 0
    step = n_drops = 0
    while step < schedule.end:
        stop, train_loss = schedule.next_check(step), 0.0
        for start in range(step, stop, schedule.steps_at_once):
            rates = schedule.rates(start, min(start + schedule.steps_at_once, stop))
            batches = stream.take(len(rates) * size).reshape(-1, size)
            train_loss += engine.descend(batches, rates) * len(rates) / (stop - step)
            yield start / schedule.end
        val_loss = engine.evaluate(val_rows)
        is_finite = math.isfinite(train_loss + val_loss)
        if n_drops < MOST_DROPS and (not is_finite or val_loss > BLOW_UP * max(first_loss, 0.1)):
            engine.restart(best_weights)
            schedule.rate, n_drops = min(schedule.rate * RATE_DROP, SAFE_RATE), n_drops + 1
            if n_drops == 1:
                log.info("%s diverged, and goes on at a lower learning rate", label)
            continue
        if not is_finite:
            raise _failure(job, label)
        step = stop
        history.epoch.append(step * size / len(job.train.rows))
        history.train_loss.append(train_loss)
        history.val_loss.append(val_loss)
        # Validation rows unlike the training rows favour weights that have learnt nothing.
        if not has_learnt and train_loss < LEARNT * constant:
            has_learnt, best_loss, record = True, math.inf, math.inf
        if val_loss < best_loss:
            best_loss, best_weights = val_loss, engine.weights()
        if val_loss < record * (1 - LEAST_PROGRESS):
            record, record_step = val_loss, step
        has_stalled = step - record_step >= max(patience * schedule.check_every, step // 3)
        if patience and has_learnt and has_stalled and step < schedule.decay_from:
            engine.restart(best_weights)
            schedule.wind_down(step)
    engine.finish(best_weights)
    yield 1.0


def _shuffled(examples: Examples, batch_size: int, random: np.random.Generator) -> Shuffler:
    rows = examples.rows
    if isinstance(examples.loss, Gls):  # Runs of nearby rows share most of their neighbours.
        return Shuffler(rows, int(np.clip(batch_size // 4, 1, GLS_ROWS_AT_ONCE)), random)
    return Shuffler(random.permutation(rows), int(np.clip(batch_size // 64, 1, 32)), random)


def _sample(examples: Examples, count: int, random: np.random.Generator) -> np.ndarray:
    """Return the rows to check: all, or a fixed sample that costs little beside training."""
    rows, count = examples.rows, max(count, LEAST_VAL_ROWS)
    if len(rows) <= count:
        return rows
    if isinstance(examples.loss, Gls):
        return Shuffler(rows, GLS_ROWS_AT_ONCE, random).take(count)
    return np.sort(random.choice(rows, count, replace=False, shuffle=False))


def _failure(job: Job, label: str) -> StargeoError:
    for examples in filter(None, (job.train, job.val)):
        if not np.isfinite(examples.features[examples.rows]).all():
            return StargeoError(
                f"the loss of {label} is NaN because a feature is NaN or infinite: "
                "look for extreme values in the data"
            )
    return StargeoError(
        f"the loss of {label} is NaN or infinite, and a lower training.learning_rate did not "
        "help: look for extreme values in the data, and for unsafe arithmetic in your own model"
    )
