"""How long to train, on which batches, and at what rate."""

import math
from dataclasses import dataclass

import numpy as np

from stargeo.training.jobs import TrainingSettings

# With n training rows, a small network sees ROWS_PER_ROOT * sqrt(n) of them: 2,000 epochs of a
# hundred rows, 20 of a million. A network that costs k times as much sees 1 / sqrt(k) as many.
ROWS_PER_ROOT = 20_000
SMALL_COST = 10_000  # multiply-adds a row
LEAST_EPOCHS = 3
BATCH_SIZES = 32, 4096
EFFICIENT_BATCH = 128  # a tile for each of two cores
N_CHECKS = 40
CHECK_STEPS = 40
LONGEST_CALL = 5_000_000_000  # multiply-adds going forward, as Ctrl-C is seen only between calls
MOST_ROWS_AT_ONCE = 2**21
WARM_UP_STEPS = 100
DECAY_SHARE = 0.5
MEMORY_EPOCHS = 30  # Weight decay, left to itself, shrinks the weights by e in this time.
MOST_WEIGHT_DECAY = 0.05


@dataclass
class Schedule:
    """The rate warms up, holds, and from step `decay_from` falls in a line to 0 at step `end`."""

    batch_size: int
    steps_at_once: int
    check_every: int  # steps, at the least
    rate: float
    weight_decay: float
    decay_from: int
    end: int

    def rates(self, start: int, stop: int) -> np.ndarray:
        steps = np.arange(start, stop)
        rising = (steps + 1) / min(WARM_UP_STEPS, self.decay_from // 4 + 1)
        falling = (self.end - steps) / (self.end - self.decay_from)
        return self.rate * np.minimum(np.minimum(rising, falling), 1.0)

    def next_check(self, step: int) -> int:
        """Checks thin out, since the average of the weights moves ever more slowly."""
        usual = min(step // 6, self.end // (N_CHECKS // 2), 8 * self.check_every)
        return min(step + max(usual, self.check_every), self.end)

    def wind_down(self, step: int) -> None:
        """Start the decay now. It is given as long as the steps so far deserve."""
        self.decay_from = step
        self.end = min(self.end, step + max(step // 2, 2 * self.check_every))


def schedule_for(n_rows: int, cost: int, n_steps: int, settings: TrainingSettings) -> Schedule:
    """Fill in what `settings` leave open, aiming at `n_steps` steps for rows of this `cost`."""
    budget = ROWS_PER_ROOT * math.sqrt(n_rows / max(cost / SMALL_COST, 1))
    budget = max(budget, LEAST_EPOCHS * n_rows)
    n_seen = settings.epochs * n_rows if settings.epochs else budget
    # A run that is cut short makes up for it in part by smaller batches.
    ideal = math.sqrt(budget * min(n_seen, budget)) / n_steps
    ideal = max(ideal, min(EFFICIENT_BATCH, n_rows / 16))
    suited = int(np.clip(2 ** round(math.log2(ideal)), *BATCH_SIZES))
    batch_size = min(settings.batch_size or suited, n_rows)
    end = math.ceil(n_seen / batch_size)
    epoch = math.ceil(n_rows / batch_size)
    # An epoch, unless that is very many steps or very few.
    check_every = sorted([epoch, CHECK_STEPS, math.ceil(end / N_CHECKS)])[1]
    decay_from = int(end * (1 - DECAY_SHARE))
    rate, decay = settings.learning_rate, settings.weight_decay
    if decay is None:
        decay = min(1 / (rate * epoch * MEMORY_EPOCHS), MOST_WEIGHT_DECAY)
    at_once = max(min(LONGEST_CALL // cost, MOST_ROWS_AT_ONCE) // batch_size, 1)
    return Schedule(batch_size, at_once, check_every, rate, decay, decay_from, end)


class Shuffler:
    """An endless stream of rows, in a new order each epoch.

    It moves whole runs of `run` rows, cut at a new offset each epoch, which is far quicker than
    moving single rows. `rows` are in random order already, or in one whose runs are wanted.
    """

    def __init__(self, rows: np.ndarray, run: int, random: np.random.Generator) -> None:
        self.n_rows, self.run, self.random = len(rows), run, random
        self.ring = np.resize(rows, 2 * len(rows) + run)
        self.runs, self.order = np.empty((0, run), np.int64), np.empty(0, np.int64)

    def take(self, count: int) -> np.ndarray:
        """Return the next `count` rows."""
        n_runs = -(-count // self.run)
        taken, filled = np.empty((n_runs, self.run), np.int64), 0
        while filled < n_runs:
            if not len(self.order):
                self._start_epoch()
            chosen, self.order = self.order[: n_runs - filled], self.order[n_runs - filled :]
            self.runs.take(chosen, axis=0, out=taken[filled : filled + len(chosen)], mode="clip")
            filled += len(chosen)
        return taken.reshape(-1)[:count]

    def _start_epoch(self) -> None:
        n_runs, offset = -(-self.n_rows // self.run), self.random.integers(self.n_rows)
        self.runs = self.ring[offset : offset + n_runs * self.run].reshape(n_runs, self.run)
        self.order = self.random.permutation(n_runs)
