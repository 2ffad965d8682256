"""Drawing borders: from values at scattered rows to a choice for every cell of an area."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from stargeo.core.compiled import in_parallel
from stargeo.partition.cells import Cells, Smoother
from stargeo.partition.scan import best_cut, connected_groups

PASSES = 3
NEWTON_STEPS = 15
STEEPNESS = 24  # of the starting log odds, from one side of a border to the other
LEAST_ISLAND = 20  # training rows; a smaller patch is taken for noise
LEAST_WEIGHT = 0.02  # of rows within a smoother's reach, for a cell to decide for itself


@dataclass(frozen=True)
class Losses:
    """How well each rival network fits some rows."""

    cells: np.ndarray  # of each row
    values: np.ndarray  # (rivals, rows), as negative log-likelihoods

    def likelihoods(self, floor: float) -> np.ndarray:
        """Return each rival's likelihood over the best one's, with its log held above `floor`."""
        return np.exp(np.maximum(self.values.min(axis=0) - self.values, floor))

    def under(self, choice: np.ndarray) -> np.ndarray:
        """Return each row's loss under the rival chosen for it."""
        return self.values[choice, np.arange(len(choice))]


class Area:
    """Some cells, and the training rows' spread over them."""

    def __init__(self, cells: Cells, members: np.ndarray, row_cells: np.ndarray) -> None:
        self.cells, self.members = cells, members
        self._place = np.full(len(cells.centres), -1)
        self._place[members] = np.arange(len(members))
        self.counts = np.bincount(self._place[row_cells], minlength=len(members))
        pairs = self._place[cells.touching]
        self._touching = pairs[np.minimum(*pairs.T) >= 0]
        smoothers = cells.smoothers(members, self.counts)
        self._scales = [(smooth, smooth(self.counts[None])[0]) for smooth in smoothers]

    def places(self, row_cells: np.ndarray) -> np.ndarray:
        """Return where among the members each row's cell is."""
        return self._place[row_cells]

    def cut(
        self, row_cells: np.ndarray, values: np.ndarray, rows_in_reach: float, least: int
    ) -> np.ndarray:
        """Smooth the values over about so many rows, and divide the members into high and low."""
        reach = [np.average(weight, weights=self.counts) for _, weight in self._scales]
        smooth, weight = self._scales[np.abs(np.log(np.divide(reach, rows_in_reach))).argmin()]
        totals = np.bincount(self.places(row_cells), values, len(self.members))
        level = smooth(totals[None])[0] / np.maximum(weight, LEAST_WEIGHT)
        side = best_cut(level, totals, self.counts, least)
        return self.cells.spread(self.members, side, weight > LEAST_WEIGHT)

    def assign(self, train: Losses, tune: Losses) -> np.ndarray:
        """Give each member to the rival that fits the rows around it best.

        The width of "around" is the one whose choices give the lowest loss, both on training
        rows left out one at a time and on the tuning rows.
        """
        places, tune_places = self.places(train.cells), self.places(tune.cells)
        likelihoods = train.likelihoods(floor=-30)

        def at_scale(scale: tuple[Smoother, np.ndarray]) -> tuple[float, np.ndarray, np.ndarray]:
            support, left_out = self._vote(scale[0], places, likelihoods)
            choice = _leader(support)
            tuning_loss = tune.under(choice[tune_places]).sum() / max(len(tune_places), 1)
            return train.under(_leader(left_out)).mean() + tuning_loss, choice, scale[1]

        _, choice, weight = min(in_parallel(at_scale, self._scales[::-1]), key=lambda x: x[0])
        return self._without_islands(self.cells.spread(self.members, choice, weight > LEAST_WEIGHT))

    def straighten(self, choice: np.ndarray, train: Losses) -> np.ndarray:
        """Fit smooth borders between the rows, starting from `choice`.

        Votes make a ragged border, as each stretch of it follows its few nearest rows. Here each
        rival has a smooth field of log odds, which climbs the likelihood by smoothed Newton steps.
        Only rows near a border or beyond it pull, so the border settles in the gap between them.
        """
        smooth, weight = self._scales[min(2, len(self._scales) - 1)]
        places, likelihoods = self.places(train.cells), train.likelihoods(floor=-5)
        owned = smooth(np.eye(len(likelihoods), dtype=np.float32)[:, choice])
        fields = STEEPNESS * owned / owned.sum(axis=0)
        for _ in range(NEWTON_STEPS):
            prior = softmax(fields.take(places, axis=1), axis=0)
            posterior = prior * likelihoods / (prior * likelihoods).sum(axis=0)
            terms = [*(posterior - prior), 1 - (prior**2).sum(axis=0)]
            sums = smooth(self._totals(places, terms))
            fields += sums[:-1] / (sums[-1] + 0.3)
        choice = self.cells.spread(self.members, fields.argmax(axis=0), weight > LEAST_WEIGHT)
        return self._without_islands(choice)

    def _totals(self, places: np.ndarray, terms: Iterable[np.ndarray]) -> np.ndarray:
        return np.stack([np.bincount(places, term, len(self.members)) for term in terms])

    def _without_islands(self, choice: np.ndarray) -> np.ndarray:
        groups = connected_groups(choice, self._touching)
        large = np.bincount(groups, self.counts)[groups] >= LEAST_ISLAND
        return self.cells.spread(self.members, choice, large) if large.any() else choice

    def _vote(
        self, smooth: Smoother, places: np.ndarray, likelihoods: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each rival's support in each cell, and at each row without that row's own vote.

        A row votes by its posterior, so no single wild loss can drag a border. Each pass takes
        the neighbours' last votes as the prior, which lets undecided rows follow decided ones.
        """
        prior: np.ndarray | float = 1.0
        for _ in range(PASSES):
            votes = likelihoods * prior
            votes /= votes.sum(axis=0)
            support = smooth(self._totals(places, votes))
            left_out = support.take(places, axis=1) - votes
            prior = np.maximum(left_out, 0) + np.float32(0.05)
        return support, left_out


def _leader(support: np.ndarray) -> np.ndarray:
    """Return argmax(axis=0), which numpy is slow at for the usual two rivals."""
    return (support[1] > support[0]).view(np.int8) if len(support) == 2 else support.argmax(axis=0)
