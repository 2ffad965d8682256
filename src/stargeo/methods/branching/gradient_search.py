"""`method.search=gradient`: cut along the gradient, then let two children move the border."""

from collections.abc import Callable

import numpy as np

from stargeo.learners import Learner
from stargeo.methods.branching.branch_trainer import BranchTrainer
from stargeo.methods.branching.rows import Evidence, RegionRows
from stargeo.partition.borders import Area, Losses
from stargeo.partition.gradient import strongest_pattern

MOST_PATTERN_ROWS = 20_000
MOST_SEARCH_ROWS = 60_000
LEAST_STRENGTH = 2.0  # A weaker pattern could not pass the test, so no child is trained for it.
# The least share of the rows on each side of the first cut. The border can still shrink to a small
# region, but a cut that starts there spends a level on a few unusual fields.
LEAST_SHARE = 0.2
MOST_ROUNDS = 3
SETTLED = 0.02  # share of the smaller side's rows that may still change sides


def first_cut(
    trainer: BranchTrainer, area: Area, rows: RegionRows, least: int
) -> np.ndarray | None:
    """Return a side for each of the area's cells, or None if the gradient shows no pattern."""
    rows = rows.at_most(MOST_PATTERN_ROWS)
    outputs, target = trainer.outputs(trainer.parent, rows), rows.target[rows.index]
    residuals = -trainer.setup.likelihood.gradient(outputs, target)
    points = area.cells.space.planar(rows.coords[rows.index])
    random = np.random.default_rng(trainer.setup.seed)
    pattern = strongest_pattern(rows.features[rows.index], residuals, points, random)
    if pattern.strength < LEAST_STRENGTH:
        return None
    least = max(least, round(LEAST_SHARE * area.counts.sum()))
    return area.cut(rows.cells, pattern.values, len(rows) / pattern.n_blocks, least)


def move_border(
    trainers: list[BranchTrainer],
    area: Area,
    side: np.ndarray,
    divide: Callable[[Evidence, np.ndarray], list[Evidence] | None],
    epochs: int,
) -> tuple[BranchTrainer, np.ndarray]:
    """Train two children and give each the cells that it fits better, until the border settles.

    `trainers` are the ways to start the children. The first round keeps the one that tunes best.
    """
    pairs = [(trainer, [trainer.fork(), trainer.fork()]) for trainer in trainers]
    for _ in range(MOST_ROUNDS):
        for trainer, children in pairs:
            if not (shares := divide(_search_rows(trainer), side)):
                return trainer, side
            trainer.train(children, shares, epochs, "moving a border")
        if len(pairs) > 1:
            losses = [_tuning_loss(trainer, children, area, side) for trainer, children in pairs]
            pairs = [pairs[np.argmin(losses)]]
        [(trainer, children)] = pairs
        rows = _search_rows(trainer)
        owners = side[area.places(rows.train.cells)].astype(int)
        moved = area.assign(*rival_losses(trainer, children, rows, owners)).astype(bool)
        if not divide(rows, moved):
            break
        before, side = side, moved
        smaller = min(area.counts[side].sum(), area.counts[~side].sum())
        if area.counts[side != before].sum() <= SETTLED * smaller:
            break
    return trainer, side


def rival_losses(
    trainer: BranchTrainer, rivals: list[Learner], rows: Evidence, owners: np.ndarray
) -> tuple[Losses, Losses]:
    """Return the rivals' losses on the training and the tuning rows.

    `owners` says which rival each training row has now.
    """
    train, tune = (
        Losses(part.cells, np.stack([trainer.losses(rival, part) for rival in rivals]))
        for part in (rows.train, rows.tune)
    )
    scale = trainer.setup.likelihood.dispersion(float(train.under(owners).mean()))
    return Losses(train.cells, train.values / scale), Losses(tune.cells, tune.values / scale)


def _search_rows(trainer: BranchTrainer) -> Evidence:
    return trainer.rows.thinned(MOST_SEARCH_ROWS, MOST_SEARCH_ROWS // 4)


def _tuning_loss(
    trainer: BranchTrainer, children: list[Learner], area: Area, side: np.ndarray
) -> float:
    tune = _search_rows(trainer).tune
    first, second = (trainer.losses(child, tune) for child in children)
    return float(np.where(side[area.places(tune.cells)], second, first).sum() / max(len(tune), 1))
