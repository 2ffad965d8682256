"""Decision trees as plain arrays, which are safe to save and quick to map a scene with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stargeo.core.compiled import compiled, in_parallel

TILE = 256
ROWS_AT_ONCE = 16 * TILE
MOST_NODES_TO_SWEEP = 127  # In a larger tree, it is quicker to follow each row's own path.


@dataclass(frozen=True)
class Ensemble:
    """Each tree's nodes, parents first. A child below 0 is the leaf of index `~child`.

    A leaf holds either every output or just one. In that case the trees take turns among them.
    """

    inputs: np.ndarray  # (trees, nodes): the column that a node tests
    limits: np.ndarray  # a value above it goes to the second child
    children: np.ndarray  # (trees, nodes, 2)
    leaves: np.ndarray  # (trees, leaves) or (trees, leaves, outputs)

    @classmethod
    def from_booster(cls, booster: Any, n_rounds: int | None = None) -> Self:
        """Take the trees of a LightGBM booster, or those of its first rounds."""
        trees = []
        text = booster.model_to_string(n_rounds).partition("end of trees")[0]
        for block in text.split("\nTree=")[1:]:
            fields = dict(line.split("=") for line in block.splitlines()[1:] if line)
            names = "split_feature", "threshold", "left_child", "right_child", "leaf_value"
            inputs, limits, *children, leaves = (np.array(fields[n].split(), float) for n in names)
            trees.append((inputs, limits, np.column_stack(children), leaves))
        return cls._stacked(trees)

    @classmethod
    def from_forest(cls, forest: Any, n_outputs: int) -> Self:
        """Take the trees of a scikit-learn forest. A classifier's leaves hold class shares."""
        trees = []
        for tree in (estimator.tree_ for estimator in forest.estimators_):
            splits = tree.children_left >= 0
            values, leaf_of = tree.value[~splits, 0], np.arange(np.sum(~splits))
            if hasattr(forest, "classes_"):
                # Most leaves hold one class. They share a row of values, which keeps files small.
                mixed, pure = values.max(axis=1) < 1, np.eye(values.shape[1])
                leaf_of = np.where(mixed, len(pure) + np.cumsum(mixed) - 1, values.argmax(axis=1))
                if not splits.any():
                    pure = pure[leaf_of[~mixed]]  # A tree without nodes answers with its leaf 0.
                values = np.vstack([pure, values[mixed]]) @ np.eye(n_outputs)[forest.classes_]
            number = np.cumsum(splits) - 1
            number[~splits] = ~leaf_of
            children = number[np.column_stack([tree.children_left, tree.children_right])[splits]]
            trees.append((tree.feature[splits], tree.threshold[splits], children, values))
        return cls._stacked(trees)

    @classmethod
    def _stacked(cls, trees: Sequence[tuple[np.ndarray, ...]]) -> Self:
        inputs, limits, children, leaves = zip(*trees, strict=True)
        exact = _padded(limits, 0, np.float64)
        # Rounded down, so that float32 values fall on the side that they did in training.
        near = exact.clip(-3e38, 3e38).astype(np.float32)
        return cls(
            _padded(inputs, 0, np.int32),
            np.where(near > exact, np.nextafter(near, -np.inf), near),
            _padded(children, ~0, np.int32),
            _padded(leaves, 0, np.float32),
        )

    def outputs(
        self, columns: np.ndarray, n_outputs: int, counted: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the sum of the trees for (rows, columns), or of those `counted` (rows, trees)."""
        leaves = np.atleast_3d(self.leaves)
        if (
            self.inputs.max() >= columns.shape[1]
            or ~self.children.min() >= leaves.shape[1]
            or leaves.shape[2] not in (1, n_outputs)
        ):
            raise ValueError("the trees do not fit these columns")
        nodes = self.inputs, self.limits, self.children
        is_shallow = self.leaves.ndim == 2 and self.inputs.shape[1] <= MOST_NODES_TO_SWEEP

        def add_up(start: int) -> np.ndarray:
            part = slice(start, start + ROWS_AT_ONCE)
            rows = np.ascontiguousarray(columns[part], np.float32)
            if is_shallow and counted is None:
                return _sweep(rows, *nodes, self.leaves, n_outputs)
            every = np.ones((len(rows), len(leaves)), bool)
            return _walk(
                rows, *nodes, leaves, n_outputs, every if counted is None else counted[part]
            )

        return np.concatenate(in_parallel(add_up, range(0, max(len(columns), 1), ROWS_AT_ONCE)))


def _padded(arrays: Sequence[np.ndarray], fill: int, dtype: type) -> np.ndarray:
    """Stack arrays of different lengths."""
    stack: np.ndarray = np.full(
        (len(arrays), max(1, *map(len, arrays)), *arrays[0].shape[1:]), fill, dtype
    )
    for row, array in zip(stack, arrays, strict=True):
        row[: len(array)] = array
    return stack


@compiled
def _walk(
    columns: np.ndarray,
    inputs: np.ndarray,
    limits: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
    n_outputs: int,
    counted: np.ndarray,
) -> np.ndarray:
    """Move all rows down a tree one level at a time, so that their reads of memory overlap."""
    n_rows, width = len(columns), leaves.shape[2]
    scores = np.zeros((n_rows, n_outputs), np.float32)
    at, moving = np.zeros(n_rows, np.int32), np.zeros(n_rows, np.uint32)
    for tree in range(len(inputs)):
        n_moving = 0
        for row in range(n_rows):
            at[row], moving[n_moving] = 0, row
            n_moving += counted[row, tree]
        while n_moving:
            n_before, n_moving = n_moving, 0
            for index in range(n_before):
                mover = moving[index]
                node = np.uint32(at[mover])
                is_above = columns[mover, np.uint32(inputs[tree, node])] > limits[tree, node]
                child = children[tree, node, np.uint32(is_above)]
                at[mover], moving[n_moving] = child, mover
                n_moving += child >= 0
        first = tree * width % n_outputs
        for row in range(n_rows):
            if counted[row, tree]:
                leaf = np.uint32(~at[row])
                for output in range(width):
                    scores[row, np.uint32(first + output)] += leaves[tree, leaf, output]
    return scores


@compiled
def _sweep(
    columns: np.ndarray,
    inputs: np.ndarray,
    limits: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
    n_outputs: int,
) -> np.ndarray:
    """Move a tile of rows through every node in turn: more work than walking, but no branches."""
    scores = np.zeros((n_outputs, len(columns) + TILE), np.float32)
    tile, at = np.zeros((columns.shape[1], TILE), np.float32), np.zeros(TILE, np.int32)
    for start in range(0, len(columns), TILE):
        for row in range(min(TILE, len(columns) - start)):
            for column in range(len(tile)):
                tile[column, row] = columns[start + row, column]
        for tree in range(len(inputs)):
            for row in range(TILE):
                at[row] = 0
            for node in range(inputs.shape[1]):
                values, limit, here = tile[inputs[tree, node]], limits[tree, node], np.int32(node)
                first, second = children[tree, node, 0], children[tree, node, 1]
                for row in range(len(at)):
                    child = second if values[row] > limit else first
                    at[row] = child if at[row] == here else at[row]
            totals = scores[tree % n_outputs, start:]
            for row in range(TILE):
                totals[row] += leaves[tree, max(~at[row], 0)]
    return scores[:, : len(columns)].T
