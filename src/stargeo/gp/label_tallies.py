"""Around any place: how often each class was observed, and how often the network expected it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter

from stargeo.core.compiled import compiled
from stargeo.core.ties import HAIR, cell_of
from stargeo.gp.neighbours import KdTree

N_NEIGHBOURS = 24
# Near tallies: a reach, in typical gaps between labels, and how much a neighbour's weight falls
# with the difference of its features. Alike neighbours are likely to lie in the same field.
NEAR = np.array([[0.5, 0], [2.5, 0], [1, 1], [4, 4], [16, 1]], np.float32)
NEAR_PRIOR = 0.02  # pseudo-counts: how many labels it takes to move a logit
WIDE_CELLS = 128
WIDE_REACHES = (0.8, 2.5, 8.0)  # in cells
WIDE_PRIOR = 0.5
MARGIN = 32  # cells: four of the widest reaches, where its tallies have faded to nothing
N_TALLIES = 2 * (len(NEAR) + len(WIDE_REACHES))


@dataclass
class Labelled:
    """The labelled rows that a class field rests on."""

    points: np.ndarray  # (rows, 3), within about a unit box; the first two are east and north
    components: np.ndarray  # float16 (rows, count): the leading ones of the features
    labels: np.ndarray
    expected: np.ndarray  # float16 (rows, classes): the network's probabilities
    gap: float  # typical distance to the nearest label
    contrast: float  # typical squared difference in `components` between neighbours

    def tallies(self, points: np.ndarray, components: np.ndarray) -> np.ndarray:
        """Return (rows, N_TALLIES, classes) of log(1 + count / prior): observed, then expected."""
        tallies = np.zeros((len(points), N_TALLIES, self.expected.shape[1]), np.float32)
        near = tallies[:, : 2 * len(NEAR)]
        neighbours = self._tree.nearest(points, N_NEIGHBOURS)
        rates = (1 / (NEAR[:, 0] * self.gap), NEAR[:, 1] / self.contrast)
        known = self.points, *self._as_float32, self.labels
        _tally(points, components, neighbours, *known, *np.array(rates, np.float32), tallies)
        np.log1p(near, out=near)
        tallies[:, 2 * len(NEAR) :] = self._wide[_cell(points)]
        return tallies

    @cached_property
    def _tree(self) -> KdTree:
        return KdTree.unordered(self.points)

    @cached_property
    def _as_float32(self) -> tuple[np.ndarray, np.ndarray]:
        return self.components.astype(np.float32), self.expected.astype(np.float32)

    @cached_property
    def _wide(self) -> np.ndarray:
        """Return (cells, tallies, classes) from counts smoothed on a grid."""
        side, n_classes = WIDE_CELLS + 2 * MARGIN, self.expected.shape[1]
        cells = _cell(self.points)
        counts = np.zeros((2, n_classes, side * side), np.float32)
        np.add.at(counts[0], (self.labels, cells), 1)
        for index, shares in enumerate(self._as_float32[1].T):
            counts[1, index] = np.bincount(cells, shares, side * side)
        images = counts.reshape(2, n_classes, side, side)
        smoothed = [
            gaussian_filter(images, reach, mode="constant", axes=(2, 3)) * (2 * np.pi * reach**2)
            for reach in WIDE_REACHES
        ]
        wide = np.log1p(np.concatenate(smoothed) / WIDE_PRIOR)
        wide[..., [0, -1], :] = wide[..., [0, -1]] = 0  # Places beyond the grid land on its rim.
        return np.ascontiguousarray(wide.reshape(-1, n_classes, side * side).transpose(2, 0, 1))


def typical_gaps(points: np.ndarray, components: np.ndarray) -> tuple[float, float]:
    """Return `gap` and `contrast` for labelled rows."""
    probes = np.arange(0, len(points), len(points) // 2000 + 1)
    neighbours = KdTree.unordered(points).nearest(points[probes], min(N_NEIGHBOURS, len(points)))
    distances = np.linalg.norm(points[neighbours] - points[probes, None], axis=2)
    nearest = np.where(distances > 0, distances, np.inf).min(axis=1)  # A site may be repeated.
    gap = np.median(nearest[np.isfinite(nearest)]) if np.isfinite(nearest).any() else 1e-3
    contrast = np.median(
        ((components[neighbours[:, 1:]] - components[probes, None]) ** 2).sum(axis=2)
    )
    return float(gap), float(contrast) or 1.0


def _cell(points: np.ndarray) -> np.ndarray:
    side = WIDE_CELLS + 2 * MARGIN
    cells = cell_of(points[:, :2] * WIDE_CELLS + side / 2, HAIR)
    col, row = np.clip(cells, 0, side - 1).astype(np.int64).T
    return row * side + col


@compiled(fastmath=True)
def _tally(
    points: np.ndarray,
    components: np.ndarray,
    neighbours: np.ndarray,
    known_points: np.ndarray,
    known_components: np.ndarray,
    expected: np.ndarray,
    labels: np.ndarray,
    distance_rates: np.ndarray,
    contrast_rates: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Add up each row's neighbours, weighted by exp(-distance / reach - contrast * rate)."""
    for row in range(len(points)):
        for other in neighbours[row]:
            if other < 0:
                break
            distance, contrast = 0.0, np.float32(0)
            for axis in range(3):
                distance += (points[row, axis] - known_points[other, axis]) ** 2
            for axis in range(components.shape[1]):
                contrast += (components[row, axis] - known_components[other, axis]) ** 2
            for kind in range(len(distance_rates)):
                decay = np.float32(np.sqrt(distance)) * distance_rates[kind]
                decay += contrast * contrast_rates[kind]
                if decay < 14:
                    weight = np.exp(-decay) * np.float32(1 / NEAR_PRIOR)
                    tallies[row, 2 * kind, labels[other]] += weight
                    for label in range(expected.shape[1]):
                        tallies[row, 2 * kind + 1, label] += weight * expected[other, label]
