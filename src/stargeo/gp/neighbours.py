"""Max-min ordering and the search for nearest earlier points, in O(n log n) on one k-d tree."""

import math

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from stargeo.core.compiled import compiled, in_parallel

LEAF = 16  # the most points in a leaf
CHUNK = 4096  # queries per task

Point = tuple[float, ...]


def origin_of(points: np.ndarray, *others: np.ndarray) -> Point:
    """Return a zero for each axis, having checked that all the points have those axes.

    A tuple's length is part of its type, so code that is given one is compiled for that many axes,
    with its loops over them unrolled.
    """
    shapes = [each.shape[1] for each in (points, *others)]
    if min(shapes) < 2 or len(set(shapes)) > 1:
        raise ValueError(f"points need the same two or more axes, and these have {shapes}")
    return (0.0,) * points.shape[1]


class KdTree:
    """A balanced k-d tree over points (n, axes), each with a rank: its place in an ordering.

    Node 1 is the root and node k has children 2k and 2k + 1. Each node knows its lowest rank,
    so a search among early points skips the branches that hold only later ones.
    """

    def __init__(self, points: np.ndarray, ranks: np.ndarray | None = None) -> None:
        """Without `ranks`, each point in turn is the one farthest from all before it."""
        n_leaves = 2 ** max(0, math.ceil(math.log2(len(points) / LEAF)))
        self._points = np.array(points, dtype=np.float64, order="C")
        origin = origin_of(self._points)
        # In `order`, consecutive points are close in space.
        self.order, self._spans, self._boxes = _build(self._points, n_leaves, origin)
        if ranks is None:
            self._ranks = _max_min_ranks(self._points, self._spans, self._boxes, origin)
            # Repeats of a site are all equally far, and come last. Shuffle them among the sites.
            repeats = np.flatnonzero(self._ranks < 0)
            first = len(points) - len(repeats)
            self._ranks[repeats] = first + np.random.default_rng(0).permutation(len(repeats))
        else:
            self._ranks = ranks[self.order].astype(np.int64)
        self.ranks = np.empty_like(self._ranks)
        self.ranks[self.order] = self._ranks
        level = np.minimum.reduceat(self._ranks, self._spans[n_leaves:, 0])
        self._lowest = np.zeros(2 * n_leaves, np.int64)
        while len(level):
            self._lowest[len(level) : 2 * len(level)] = level
            level = np.minimum(level[:-1:2], level[1::2])

    @classmethod
    def unordered(cls, points: np.ndarray) -> "KdTree":
        """Return a tree in which every point has rank 0."""
        return cls(points, np.zeros(len(points), np.int64))

    def nearest(self, queries: np.ndarray, count: int, before: np.ndarray | int = 1) -> np.ndarray:
        """Return each query's nearest points of rank below `before`, nearest first, -1 for none."""
        found = np.full((len(queries), count), -1, np.int32)
        limits = np.broadcast_to(before, len(queries)).astype(np.int64)
        tree = self._points, self._ranks, self.order, self._spans, self._boxes, self._lowest
        origin = origin_of(self._points, queries)
        if count:
            _search(*tree, np.ascontiguousarray(queries), limits, found, origin)
        return found

    def earlier(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Return the nearest earlier points of some of the tree's own points."""
        points = np.empty_like(self._points)
        points[self.order] = self._points
        chunks = np.array_split(rows, len(rows) // CHUNK + 1)
        return np.concatenate(
            in_parallel(lambda part: self.nearest(points[part], count, self.ranks[part]), chunks)
        )


@compiled
def _build(
    points: np.ndarray, n_leaves: int, origin: Point
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the points in place. Return their old rows, and each node's span and bounding box."""
    order = np.empty(len(points), np.int64)
    for i in range(len(points)):
        order[i] = i
    n_axes = len(origin)
    spans, boxes = np.empty((2 * n_leaves, 2), np.int64), np.empty((2 * n_leaves, 2 * n_axes))
    spans[1, 0], spans[1, 1] = 0, len(points)
    for node in range(1, 2 * n_leaves):
        start, stop = spans[node, 0], spans[node, 1]
        widest, width = 0, -1.0
        for axis in range(n_axes):
            low, high = np.inf, -np.inf
            for i in range(start, stop):
                low, high = min(low, points[i, axis]), max(high, points[i, axis])
            boxes[node, axis], boxes[node, n_axes + axis] = low, high
            if high - low > width:
                widest, width = axis, high - low
        if node < n_leaves:
            middle = (start + stop) // 2
            _partition(points, order, widest, start, stop - 1, middle, origin)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
    return order, spans, boxes


@compiled
def _partition(
    points: np.ndarray,
    order: np.ndarray,
    axis: int,
    low: int,
    high: int,
    middle: int,
    origin: Point,
) -> None:
    """Quickselect: move the points that are lowest along the axis in front of `middle`."""
    while low < high:
        # A scrambled pivot keeps sorted and gridded inputs from taking quadratic time.
        pivot = points[low + (low * 40503 + high * 2654435761) % 1000003 % (high - low), axis]
        i, j = low, high
        while i <= j:
            while points[i, axis] < pivot:
                i += 1
            while points[j, axis] > pivot:
                j -= 1
            if i <= j:
                for k in range(len(origin)):
                    points[i, k], points[j, k] = points[j, k], points[i, k]
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        if middle <= j:
            high = j
        elif middle >= i:
            low = i
        else:
            return


@compiled(forceinline=True)
def _point(points: np.ndarray, i: int, origin: Point) -> Point:
    """Return a row as a tuple, which stays in registers."""
    point = origin
    for axis in range(len(origin)):
        point = tuple_setitem(point, axis, points[i, axis])  # type: ignore[call-arg]
    return point


@compiled(forceinline=True)
def _to_point(points: np.ndarray, i: int, point: Point) -> float:
    square = 0.0
    for axis in range(len(point)):
        gap = points[i, axis] - point[axis]
        square += gap * gap
    return square


@compiled(forceinline=True)
def _to_box(boxes: np.ndarray, node: int, point: Point) -> float:
    square = 0.0
    for axis in range(len(point)):
        low, high = boxes[node, axis], boxes[node, len(point) + axis]
        gap = max(low - point[axis], point[axis] - high, 0.0)
        square += gap * gap
    return square


@compiled
def _max_min_ranks(
    points: np.ndarray, spans: np.ndarray, boxes: np.ndarray, origin: Point
) -> np.ndarray:
    """Rank the points, leaving -1 for those that repeat a ranked site.

    A point's gap is its squared distance from the ranked points. Each node holds its point of
    widest gap, so the root holds the next choice, and a choice changes only the nodes near it.
    """
    n_leaves = len(spans) // 2
    ranks, gaps = np.empty(len(points), np.int64), np.empty(len(points))
    widest, holder = np.empty(len(spans)), np.empty(len(spans), np.int64)
    ranks[:], gaps[:], widest[:] = -1, np.inf, np.inf
    visited = np.empty(len(spans), np.int64)
    chosen = len(points) // 2
    for rank in range(len(points)):
        ranks[chosen] = rank
        point = _point(points, chosen, origin)
        visited[0], done, n_visited = 1, 0, 1
        while done < n_visited and visited[done] < n_leaves:
            for child in range(2 * visited[done], 2 * visited[done] + 2):
                if _to_box(boxes, child, point) < widest[child]:
                    visited[n_visited] = child
                    n_visited += 1
            done += 1
        for k in range(n_visited - 1, -1, -1):  # children before their parents
            node = visited[k]
            if node < n_leaves:
                child = 2 * node + (widest[2 * node + 1] > widest[2 * node])
                widest[node], holder[node] = widest[child], holder[child]
                continue
            widest[node] = -1.0
            for i in range(spans[node, 0], spans[node, 1]):
                gaps[i] = min(gaps[i], _to_point(points, i, point))
                if gaps[i] > widest[node]:
                    widest[node], holder[node] = gaps[i], i
        if widest[1] == 0:
            break
        chosen = holder[1]
    return ranks


@compiled
def _search(
    points: np.ndarray,
    ranks: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    lowest: np.ndarray,
    queries: np.ndarray,
    limits: np.ndarray,
    found: np.ndarray,
    origin: Point,
) -> None:
    """Depth first, nearer child first, keeping the best so far in a sorted list."""
    last = found.shape[1] - 1
    best, pending = np.empty(last + 1), np.empty(64, np.int64)
    for q in range(len(queries)):
        point = _point(queries, q, origin)
        best[:] = np.inf
        pending[0], n_pending, filled = 1, 1, 0
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            if lowest[node] >= limits[q] or _to_box(boxes, node, point) >= best[last]:
                continue
            if node < len(spans) // 2:
                right = _to_box(boxes, 2 * node + 1, point) < _to_box(boxes, 2 * node, point)
                pending[n_pending], pending[n_pending + 1] = 2 * node + 1 - right, 2 * node + right
                n_pending += 2
                continue
            for i in range(spans[node, 0], spans[node, 1]):
                distance = _to_point(points, i, point)
                if ranks[i] >= limits[q] or distance >= best[last]:
                    continue
                slot, filled = min(filled, last), filled + 1
                while slot > 0 and best[slot - 1] > distance:
                    best[slot], found[q, slot] = best[slot - 1], found[q, slot - 1]
                    slot -= 1
                best[slot], found[q, slot] = distance, order[i]
