"""The pieces that regions are made of: squares of a grid, or the user's polygons."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from stargeo.core.space import Space
from stargeo.core.ties import COARSE, nudged, snapped, stretched
from stargeo.core.warp import Warp

# Sums (layers, cells) over neighbouring cells. A cell's weight for itself is 1.
Smoother = Callable[[np.ndarray], np.ndarray]


class Cells(ABC):
    """A division of the map. Every place belongs to a cell: one outside, to the nearest."""

    space: Space
    centres: np.ndarray  # planar, (cells, 2)

    @abstractmethod
    def locate(self, coords: np.ndarray) -> np.ndarray:
        """Return each place's cell."""

    @abstractmethod
    def merged(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Merge into about `side` x `side` units. Return each cell's unit and touching pairs."""

    @abstractmethod
    def smoothers(self, members: np.ndarray, counts: np.ndarray) -> list[Smoother]:
        """Return smoothers, narrow to wide, over the `members`, which hold `counts` rows."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return the constructor's arguments, apart from the space."""

    @cached_property
    def touching(self) -> np.ndarray:
        """The pairs of cells that touch."""
        return self.merged(len(self.centres))[1]

    @cached_property
    def _extent(self) -> float:
        return float(np.ptp(self.centres, axis=0).max()) or 1.0

    def spread(self, members: np.ndarray, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Give each member whose value is not known that of the nearest one whose value is."""
        if known.all():
            return values
        centres = snapped(self.centres[members] / self._extent, COARSE)
        _, nearest = KDTree(centres[known], balanced_tree=False, compact_nodes=False).query(
            centres[~known]
        )
        values = values.copy()
        values[~known] = values[known][nearest]
        return values


class Grid(Cells):
    """Rectangles, numbered row by row from the south-west, on a map whose gaps are closed up."""

    def __init__(
        self,
        space: Space,
        origin: np.ndarray,
        step: np.ndarray,
        shape: np.ndarray,
        knots: list[np.ndarray] | None = None,
    ) -> None:
        self.space, self.origin, self.step, self.shape = space, origin, step, shape  # each (x, y)
        self.warp = Warp(knots)
        self._rows, self._cols = np.divmod(np.arange(shape.prod()), shape[0])
        places = np.column_stack([self._cols, self._rows]) + 0.5
        self.centres = self.warp.undo(origin + step * places)

    @classmethod
    def over(cls, space: Space, coords: np.ndarray, side: int, square_cells: bool) -> "Grid":
        """Cover the places with `side` cells along the longer edge, or along both."""
        warp = Warp.over(points := space.planar(coords))
        points = warp(points)
        low, high = (np.array([end(axis) for axis in points.T]) for end in (np.min, np.max))
        longest = (high - low).max() or 1.0
        span = np.maximum(high - low, longest / 1000) * (1 + 1e-4)
        step = np.full(2, span.max() / side) if square_cells else span / side
        shape = np.ceil(span / stretched(step)).astype(np.int64)
        return cls(space, nudged((low + high - step * shape) / 2, longest), step, shape, warp.knots)

    def locate(self, coords: np.ndarray) -> np.ndarray:
        points = self.warp(self.space.planar(coords))
        col, row = (
            np.clip((points[:, i] - self.origin[i]) / self.step[i], 0, self.shape[i] - 1)
            for i in range(2)
        )
        return row.astype(np.int32) * int(self.shape[0]) + col.astype(np.int32)

    def merged(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        factor = max(int(self.shape.max()) // side, 1)
        n_cols, n_rows = -(-self.shape // factor)
        units = np.arange(n_rows * n_cols).reshape(n_rows, n_cols)
        across = np.column_stack([units[:, :-1].ravel(), units[:, 1:].ravel()])
        upward = np.column_stack([units[:-1].ravel(), units[1:].ravel()])
        return units[self._rows // factor, self._cols // factor], np.vstack([across, upward])

    def smoothers(self, members: np.ndarray, counts: np.ndarray) -> list[Smoother]:
        rows, cols = self._rows[members], self._cols[members]
        # Count the area that holds data in patches of cells, as most single cells may be empty.
        patch = max(1, round(np.sqrt(4 * len(members) / counts.sum())))
        held = (rows // patch * self.shape[0] + cols // patch)[counts > 0]
        area = len(np.unique(held)) * patch**2
        # The narrowest reaches about 6 rows, and is never so fine as to trace single fields.
        narrowest = max(np.sqrt(area / counts.sum()), np.sqrt(area) / 128, 0.6)
        widths = [narrowest * 2.4**i for i in range(4)]
        widths = widths[:1] + [width for width in widths[1:] if width < np.sqrt(area) / 8]
        height, breadth = np.ptp(rows) + 1, np.ptp(cols) + 1
        places = (rows - rows.min()) * breadth + cols - cols.min()
        return [partial(_blur, places, _gaussian(height, w), _gaussian(breadth, w)) for w in widths]

    def state(self) -> dict[str, Any]:
        return {"origin": self.origin, "step": self.step, "shape": self.shape} | vars(self.warp)


def _blur(
    places: np.ndarray, down: np.ndarray, across: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Apply a Gaussian as two matrix products, whose cost does not grow with its width."""
    images = np.zeros((len(values), len(down) * len(across)), np.float32)
    for image, layer in zip(images, values, strict=True):
        image[places] = layer
    images = down @ images.reshape(-1, len(down), len(across)) @ across
    return images.reshape(len(values), -1).take(places, axis=1)


def _gaussian(size: int, width: float) -> np.ndarray:
    steps = np.arange(size)
    profile = np.exp(-0.5 * (steps / width) ** 2) * (steps < 4.5 * width)
    return profile.astype(np.float32)[np.abs(steps[:, None] - steps)]


class Polygons(Cells):
    """The user's own areas, such as counties or parcels, in the data's CRS."""

    def __init__(self, space: Space, wkb: np.ndarray, ends: np.ndarray) -> None:
        import shapely  # Not at the top: grids must work where no GIS library is installed.

        self.space, self.wkb, self.ends = space, wkb, ends
        self.shapes = shapely.from_wkb([part.tobytes() for part in np.split(wkb, ends[:-1])])
        self._index = shapely.STRtree(self.shapes)
        self._as_points = shapely.points
        self.centres = space.planar(shapely.get_coordinates(shapely.point_on_surface(self.shapes)))

    @classmethod
    def from_wkb(cls, space: Space, shapes: list[bytes]) -> "Polygons":
        """Take one WKB string for each polygon."""
        joined = np.frombuffer(b"".join(shapes), np.uint8)
        return cls(space, joined, np.cumsum([len(shape) for shape in shapes]))

    def locate(self, coords: np.ndarray) -> np.ndarray:
        points = self._as_points(coords)
        cells = np.full(len(points), len(self.shapes), np.int32)
        # A place on a shared edge goes to the first of its polygons.
        np.minimum.at(cells, *self._index.query(points, "intersects"))
        if len(outside := np.flatnonzero(cells == len(self.shapes))):
            which, nearest = self._index.query_nearest(points[outside], all_matches=False)
            cells[outside[which]] = nearest
        return cells

    def merged(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self.shapes)), self._index.query(self.shapes, "intersects").T

    def smoothers(self, members: np.ndarray, counts: np.ndarray) -> list[Smoother]:
        # Polygons vary in size, so nearness is by rank and not by distance.
        ranks = np.arange(1, min(len(members), 48) + 1)
        _, nearest = KDTree(self.centres[members]).query(self.centres[members], ranks)

        def smooth(reach: float, values: np.ndarray) -> np.ndarray:
            sums = np.zeros(values.shape)
            for rank, others in enumerate(nearest.T):
                sums += np.exp(-rank / reach) * values[:, others]
            return sums

        return [partial(smooth, reach) for reach in (0.3, 1.5, 5, 15)]

    def state(self) -> dict[str, Any]:
        return {"wkb": self.wkb, "ends": self.ends}


def restore_cells(space: Space, state: dict[str, Any]) -> Cells:
    """Undo `Cells.state`."""
    return Polygons(space, **state) if "wkb" in state else Grid(space, **state)
