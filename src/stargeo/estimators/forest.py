"""LightGBM's trees as plain arrays, which are safe to save and quick to map a scene with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stargeo.core.compiled import compiled, in_parallel

TILE = 256


@dataclass(frozen=True)
class Forest:
    """Each tree's nodes, parents first. A child below 0 is the leaf of index `~child`."""

    inputs: np.ndarray  # (trees, nodes): the column that a node tests
    limits: np.ndarray  # a value above it goes to the second child
    children: np.ndarray  # (trees, nodes, 2)
    leaves: np.ndarray  # (trees, nodes + 1)

    @classmethod
    def from_dump(cls, dump: dict[str, Any]) -> "Forest":
        """Take what `Booster.dump_model` gives."""
        trees = dump["tree_info"]
        shape = len(trees), max(2, *(tree["num_leaves"] for tree in trees)) - 1
        inputs, limits = np.zeros(shape, np.int32), np.zeros(shape)
        children = np.full((*shape, 2), ~0, np.int32)
        leaves = np.zeros((shape[0], shape[1] + 1), np.float32)

        def add(tree: int, node: dict[str, Any]) -> int:
            if "split_index" not in node:
                leaves[tree, node.get("leaf_index", 0)] = node["leaf_value"]
                return ~node.get("leaf_index", 0)
            at = tree, node["split_index"]
            inputs[at], limits[at] = node["split_feature"], node["threshold"]
            children[at] = add(tree, node["left_child"]), add(tree, node["right_child"])
            return node["split_index"]

        for index, tree in enumerate(trees):
            add(index, tree["tree_structure"])
        # Rounded down, so that float32 values fall on the side that they did in training.
        near = limits.clip(-3e38, 3e38).astype(np.float32)
        return cls(
            inputs, np.where(near > limits, np.nextafter(near, -np.inf), near), children, leaves
        )

    def outputs(self, columns: np.ndarray, n_outputs: int) -> np.ndarray:
        """Return the raw scores of (rows, columns). Trees take turns among the outputs."""
        if self.inputs.max() >= columns.shape[1] or ~self.children.min() >= self.leaves.shape[1]:
            raise ValueError("the trees do not fit these columns")
        parts = np.array_split(columns, len(columns) // (16 * TILE) + 1)
        trees = self.inputs, self.limits, self.children, self.leaves
        return np.concatenate(in_parallel(lambda part: _scores(part, *trees, n_outputs), parts))


@compiled
def _scores(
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
