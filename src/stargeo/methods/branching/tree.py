"""The hierarchy of regions, and the branches of a learner that mirror it."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from stargeo.core.samples import Samples
from stargeo.core.space import Space
from stargeo.learners import Learner
from stargeo.partition.cells import Cells, restore_cells


@dataclass
class Node:
    """A region and its whole learner, whose first `n_shared` layers are its parent's."""

    name: str  # its path from the root, such as R.1.2
    parent: int | None
    n_shared: int
    learner: Learner

    @property
    def level(self) -> int:
        """The number of splits above it."""
        return self.name.count(".")


@dataclass
class Attempt:
    """A split that was tried, or a merger of two leaves: a row of splits.csv."""

    node: str
    verdict: str
    n_train: int
    n_first: int | None = None  # training rows of the first child
    n_tested: int | None = None
    shared_layers: int | None = None
    loss_before: float | None = None
    loss_unsplit: float | None = None
    loss_split: float | None = None
    t: float | None = None
    df: float | None = None
    p: float | None = None
    effect_size: float | None = None  # None where extra training alone gained nothing


@dataclass
class RegionTree:
    """Regions are the leaves that own cells, in the order of their names."""

    cells: Cells
    nodes: list[Node]
    node_of_cell: np.ndarray
    attempts: list[Attempt] = field(default_factory=list)

    @classmethod
    def of_one(cls, cells: Cells, learner: Learner) -> "RegionTree":
        """Return the tree with no split."""
        return cls(cells, [Node("R", None, 0, learner)], np.zeros(len(cells.centres), np.int32))

    @property
    def leaves(self) -> list[int]:
        """The node of each region."""
        owners = np.flatnonzero(np.bincount(self.node_of_cell))
        return sorted(map(int, owners), key=lambda node: self.nodes[node].name)

    @property
    def root(self) -> Learner:
        """The learner for the whole area."""
        return self.nodes[0].learner

    @property
    def branches(self) -> list[Learner]:
        """The learner of each region."""
        return [self.nodes[leaf].learner for leaf in self.leaves]

    def region_of_cell(self) -> np.ndarray:
        """Return each cell's region, counted from 0."""
        region, leaves = np.zeros(len(self.nodes), np.int16), self.leaves
        region[leaves] = np.arange(len(leaves))
        return region[self.node_of_cell]

    def region_at(self, coords: np.ndarray) -> np.ndarray:
        """Return each place's region, counted from 0."""
        return self.region_of_cell()[self.cells.locate(coords)]

    def split(
        self, parent: int, second: np.ndarray, learners: list[Learner], n_shared: int
    ) -> None:
        """Give a leaf two children. `second` says which of its cells go to the second."""
        self.node_of_cell[self.node_of_cell == parent] = len(self.nodes) + second
        for number, learner in enumerate(learners, 1):
            self.nodes.append(
                Node(f"{self.nodes[parent].name}.{number}", parent, n_shared, learner)
            )

    def outputs(self, samples: Samples) -> np.ndarray:
        """Return each row's outputs from the branch of its own region."""
        regions = self.region_at(samples.coords)
        order, counts = np.argsort(regions, kind="stable"), np.bincount(regions)
        by_leaf = zip(self.branches, np.split(order, np.cumsum(counts)[:-1]), strict=False)
        parts = [branch.predict(samples.features, rows) for branch, rows in by_leaf if len(rows)]
        outputs = np.empty((len(regions), parts[0].shape[1]), np.float32)
        outputs[order] = np.concatenate(parts)
        return outputs

    def all_outputs(self, features: np.ndarray) -> np.ndarray:
        """Return (rows, branches, outputs)."""
        return self.root.predict_branches(self.branches, features)

    def state(self) -> dict[str, Any]:
        """Return JSON values and arrays. The root's learner is left to whoever fitted it."""
        return {
            "cells": self.cells.state(),
            "nodes": [vars(node) | {"learner": node.learner.state()} for node in self.nodes[1:]],
            "node_of_cell": self.node_of_cell,
            "attempts": [asdict(attempt) for attempt in self.attempts],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, root: Learner) -> "RegionTree":
        """Undo `state`."""
        tree = cls.of_one(restore_cells(space, state["cells"]), root)
        for saved in state["nodes"]:
            learner = tree.nodes[saved["parent"]].learner.branch(saved["n_shared"])
            learner.restore(saved["learner"])
            tree.nodes.append(Node(**saved | {"learner": learner}))
        tree.node_of_cell = state["node_of_cell"]
        tree.attempts = [Attempt(**attempt) for attempt in state["attempts"]]
        return tree
