"""Growing the tree: propose a split, train its children, and keep it only if it passes the test."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stargeo.core.samples import Samples
from stargeo.methods.branching.branch_trainer import BranchTrainer
from stargeo.methods.branching.gradient_search import MOST_SEARCH_ROWS, first_cut, move_border
from stargeo.methods.branching.paper_search import grid_side, scan_errors
from stargeo.methods.branching.rows import Evidence, RegionRows
from stargeo.methods.branching.settings import TreeSettings
from stargeo.methods.branching.tree import Attempt, RegionTree
from stargeo.methods.interface import Setup
from stargeo.partition.borders import Area
from stargeo.partition.cells import Cells, Grid, Polygons
from stargeo.partition.significance import block_test, blocks_by_side, effect_size, paired_test

ACCEPTED = "accepted"
MOST_VALIDATION_ROWS = 600_000
LEAST_ROWS_SEEN = 150_000  # by a child, in case the root stopped early with nothing to learn


def make_cells(setup: Setup, settings: TreeSettings, coords: np.ndarray) -> Cells:
    """Return the user's polygons, or the finest grid that the search will use."""
    if setup.polygons:
        return Polygons.from_wkb(setup.space, setup.polygons)
    if settings.search == "paper":
        return Grid.over(setup.space, coords, grid_side(settings, settings.depth_limit), False)
    return Grid.over(setup.space, coords, int(np.clip(2 * np.sqrt(len(coords)), 32, 256)), True)


def gather_evidence(cells: Cells, train: Samples, val: Samples, seed: int) -> Evidence:
    """Locate the rows, and deal a third of the validation groups to tuning, the rest to tests."""

    def located(part: Samples) -> RegionRows:
        index, own_cells = np.arange(len(part)), cells.locate(part.coords)
        return RegionRows(part.features, part.target, index, own_cells, part.coords, part.groups)

    held = located(val).at_most(MOST_VALIDATION_ROWS)
    units = np.unique(held.index if held.groups is None else held.groups, return_inverse=True)[1]
    tunes = np.random.default_rng([seed, 2]).permutation(units.max() + 1)[units] % 3 == 0
    return Evidence(located(train), held.where(tunes), held.where(~tunes))


@dataclass
class Grower:
    """Splits the leaves of a tree for as long as splits pass."""

    setup: Setup
    settings: TreeSettings
    tree: RegionTree
    rows: Evidence
    base_epochs: float  # how long the root's learner trained

    @property
    def epochs(self) -> int:
        """What a child trains for. It starts from its parent, so half is enough."""
        least = np.clip(LEAST_ROWS_SEEN / len(self.rows.train), 4, 40)
        return self.setup.training.epochs or math.ceil(max(self.base_epochs / 2, least))

    @property
    def short_epochs(self) -> int:
        """What a child trains for when its border has only moved."""
        return max(self.epochs // 4, 2)

    def grow(self) -> None:
        """Try every leaf, and then every new child."""
        queue = self.tree.leaves
        while queue:
            node, n_nodes = queue.pop(0), len(self.tree.nodes)
            if self.tree.nodes[node].level < self.settings.depth_limit:
                self.tree.attempts.append(self._try_split(node))
                queue += range(n_nodes, len(self.tree.nodes))

    def _try_split(self, index: int) -> Attempt:
        node, settings = self.tree.nodes[index], self.settings
        inside = self.tree.node_of_cell == index
        members, rows = np.flatnonzero(inside), self.rows.within(inside)
        attempt = partial(Attempt, node.name, n_train=len(rows.train))
        if len(rows.train) < 2 * settings.min_samples or len(rows.judge) < 4 or len(members) < 2:
            return attempt("too few rows")
        if rows.judge.n_groups < 4:
            return attempt("too few polygons or sites")
        share = settings.beta ** (node.level + 1 if settings.shrink_beta else 1)
        n_shared = node.learner.shared_layers(share)
        divide = partial(self._divide, members)
        if settings.search == "paper":
            trainer = BranchTrainer(self.setup, node.learner, n_shared, rows)
            side = scan_errors(trainer, self.tree.cells, members, settings, node.level)
        else:
            whole = BranchTrainer(self.setup, node.learner, 0, rows)
            few = rows.train.at_most(MOST_SEARCH_ROWS)
            area = Area(self.tree.cells, members, few.cells)
            if (cut := first_cut(whole, area, few, settings.min_samples)) is None:
                return attempt("no pattern in the gradient")
            # Shared layers may have dropped the very feature whose effect differs. And where the
            # effects cancel, the parent had nothing to learn, so its units may all have died.
            trainers = [whole]
            if not node.learner.starts_anew:
                blank = self.setup.new_learner()
                trainers.append(BranchTrainer(self.setup, blank, 0, rows, is_new=True))
            if n_shared:
                trainers.insert(0, BranchTrainer(self.setup, node.learner, n_shared, rows))
            trainer, side = move_border(trainers, area, cut, divide, self.short_epochs)
        if not (shares := divide(trainer.rows, side)):
            return attempt("a side has too few rows")
        # The control trains just as the children do, so that extra training is no gain.
        control, *children = (trainer.fork() for _ in range(3))
        trainer.train(
            [control, *children], [trainer.rows, *shares], self.epochs, f"splitting {node.name}"
        )
        judge = trainer.rows.judge
        losses = [trainer.losses(each, judge) for each in (node.learner, control, *children)]
        result = self.test(attempt("", n_first=len(shares[0].train)), judge, members[side], *losses)
        if result.verdict == ACCEPTED:
            self.tree.split(index, side, children, trainer.n_shared)
        return replace(result, shared_layers=trainer.n_shared)

    def test(
        self,
        attempt: Attempt,
        judge: RegionRows,
        second_cells: np.ndarray,
        before: np.ndarray,
        unsplit: np.ndarray,
        first: np.ndarray,
        second: np.ndarray,
    ) -> Attempt:
        """Judge two learners against one, given each learner's loss on every judging row."""
        side = np.isin(judge.cells, second_cells)
        split = np.where(side, second, first)
        if self.settings.search == "paper":
            test = paired_test(unsplit - split, judge.groups)
        else:
            # Two runs of training differ by luck, and with many rows a test would notice.
            # So the pair must beat every single learner at hand, either child included.
            points = self.setup.space.planar(judge.coords[judge.index])
            blocks = blocks_by_side(points, side, judge.groups)
            tests = (block_test(one - split, blocks) for one in (unsplit, before, first, second))
            test = max(tests, key=lambda test: test.p)
        means = [float(loss.mean(dtype=np.float64)) for loss in (before, unsplit, split)]
        size = effect_size(*means)
        verdict = "effect too small" if size < self.settings.effect_size else ACCEPTED
        return replace(
            attempt,
            verdict=verdict if test.p < self.settings.alpha else "not significant",
            n_tested=judge.n_groups,
            loss_before=means[0],
            loss_unsplit=means[1],
            loss_split=means[2],
            effect_size=size if math.isfinite(size) else None,
            **vars(test),
        )

    def _divide(
        self, members: np.ndarray, rows: Evidence, side: np.ndarray
    ) -> list[Evidence] | None:
        """Return the rows of each side, unless one has too few."""
        second = np.zeros(len(self.tree.node_of_cell), bool)
        second[members[side]] = True
        shares = [rows.within(~second), rows.within(second)]
        return shares if min(len(s.train) for s in shares) >= self.settings.min_samples else None
