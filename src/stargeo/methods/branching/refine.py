"""Refining a tree that grew one cut at a time.

An early cut is made between learners that each still serve several regions, so it may leave
slivers, or divide a region that no later split can rejoin. With all leaves known, borders are
drawn again among them, and leaves that one learner serves as well are merged.
"""

from dataclasses import replace

import numpy as np

from stargeo.core.compiled import one_blas_thread
from stargeo.methods.branching.branch_trainer import BranchTrainer
from stargeo.methods.branching.gradient_search import rival_losses
from stargeo.methods.branching.growth import ACCEPTED, Grower
from stargeo.methods.branching.rows import RegionRows
from stargeo.methods.branching.tree import Attempt
from stargeo.partition.borders import Area

MOST_LOSSES = 1_000_000  # leaves x rows


def grow_and_refine(grower: Grower) -> None:
    """Grow the tree and then, unless the search is the paper's, refine it."""
    # BLAS's idle threads spin, and would take a core from the training between its products.
    with one_blas_thread():
        grower.grow()
        if grower.settings.search == "gradient":
            _refine(grower)


def _refine(grower: Grower) -> None:
    tree = grower.tree
    if len(tree.leaves) > 1:
        _redraw(grower)
    n_leaves = len(tree.leaves)
    if n_leaves > 2:
        tried: set[frozenset[int]] = set()
        sizes = np.bincount(tree.node_of_cell[grower.rows.train.cells], minlength=len(tree.nodes))
        for leaf in sorted(tree.leaves, key=lambda leaf: sizes[leaf]):
            if len(tree.leaves) > 2:
                _try_merging(grower, leaf, tried)
    if len(tree.leaves) < n_leaves:
        _redraw(grower)


def retrain(grower: Grower) -> None:
    """Train the leaves' own layers further, on the rows that they have now."""
    for leaf in grower.tree.leaves:
        trainer = _trainer(grower, leaf, grower.tree.node_of_cell == leaf)
        if len(trainer.rows.train):
            trainer.train(
                [trainer.parent], [trainer.rows], grower.short_epochs, "retraining a region"
            )


def _redraw(grower: Grower) -> None:
    """Give every cell to the leaf that fits it best, then straighten the borders.

    Each step is kept unless the tuning rows lose by it, by more than a standard error.
    """
    tree, leaves, rows = grower.tree, grower.tree.leaves, grower.rows
    most = MOST_LOSSES // len(leaves)
    rows = rows.thinned(most, most)
    area = Area(tree.cells, np.arange(len(tree.node_of_cell)), rows.train.cells)
    before = tree.region_of_cell()
    learners = tree.branches
    train, tune = rival_losses(_whole_trainer(grower), learners, rows, before[rows.train.cells])

    def preferred(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        costs = tune.under(new[tune.cells]) - tune.under(old[tune.cells])
        return new if costs.sum() <= np.linalg.norm(costs) else old

    after = preferred(before, area.assign(train, tune))
    after = preferred(after, area.straighten(after, train))
    if after is not before:
        tree.node_of_cell = np.array(leaves, np.int32)[after]
        retrain(grower)


def _try_merging(grower: Grower, leaf: int, tried: set[frozenset[int]]) -> None:
    """Hand a leaf to the other that fits it best, unless keeping them apart passes the test."""
    tree = grower.tree
    own = tree.node_of_cell == leaf
    others = [other for other in tree.leaves if other != leaf]
    sample = grower.rows.train.where(own[grower.rows.train.cells]).at_most(2000)
    host = others[_losses(grower, others, sample).sum(axis=1).argmin()]
    name = f"{tree.nodes[host].name} + {tree.nodes[leaf].name}"
    if frozenset((host, leaf)) in tried:
        return
    tried.add(frozenset((host, leaf)))
    both = own | (tree.node_of_cell == host)
    trainer = _trainer(grower, host, both)
    merged = trainer.fork()
    trainer.train([merged], [trainer.rows], grower.epochs, "merging regions")
    judge = grower.rows.judge.where(both[grower.rows.judge.cells])
    attempt = Attempt(name, "", len(trainer.rows.train))
    if len(judge):
        unsplit = _whole_trainer(grower).losses(merged, judge)
        apart = _losses(grower, [host, leaf], judge)
        attempt = grower.test(attempt, judge, np.flatnonzero(own), unsplit, unsplit, *apart)
    if attempt.verdict != ACCEPTED:
        tree.nodes[host].learner = merged
        tree.node_of_cell[own] = host
    verdict = "kept apart" if attempt.verdict == ACCEPTED else "merged"
    tree.attempts.append(replace(attempt, verdict=verdict, loss_before=None))


def _losses(grower: Grower, leaves: list[int], rows: RegionRows) -> np.ndarray:
    trainer = _whole_trainer(grower)
    return np.stack([trainer.losses(grower.tree.nodes[leaf].learner, rows) for leaf in leaves])


def _whole_trainer(grower: Grower) -> BranchTrainer:
    """Return a trainer that shares nothing, and so can score any leaf's learner."""
    return BranchTrainer(grower.setup, grower.tree.root, 0, grower.rows)


def _trainer(grower: Grower, leaf: int, cells: np.ndarray) -> BranchTrainer:
    node = grower.tree.nodes[leaf]
    return BranchTrainer(grower.setup, node.learner, node.n_shared, grower.rows.within(cells))
