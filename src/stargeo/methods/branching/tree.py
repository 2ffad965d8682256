"""The hierarchy of regions, and the branched network that mirrors it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from torch import nn

from stargeo.core.space import Space
from stargeo.models.branches import fork, is_chain, layers_of
from stargeo.models.building import load_weights, weights_of
from stargeo.partition.cells import Cells, restore_cells

# (network, features, rows or None) -> outputs
Forward = Callable[[nn.Module, np.ndarray, np.ndarray | None], np.ndarray]


@dataclass
class Node:
    """A region and its whole network, whose first `n_shared` layers are its parent's."""

    name: str  # its path from the root, such as R.1.2
    parent: int | None
    n_shared: int
    network: nn.Module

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
    def of_one(cls, cells: Cells, network: nn.Module) -> "RegionTree":
        """Return the tree with no split."""
        return cls(cells, [Node("R", None, 0, network)], np.zeros(len(cells.centres), np.int32))

    @property
    def leaves(self) -> list[int]:
        """The node of each region."""
        owners = np.flatnonzero(np.bincount(self.node_of_cell))
        return sorted(map(int, owners), key=lambda node: self.nodes[node].name)

    def region_of_cell(self) -> np.ndarray:
        """Return each cell's region, counted from 0."""
        region, leaves = np.zeros(len(self.nodes), np.int16), self.leaves
        region[leaves] = np.arange(len(leaves))
        return region[self.node_of_cell]

    def region_at(self, coords: np.ndarray) -> np.ndarray:
        """Return each place's region, counted from 0."""
        return self.region_of_cell()[self.cells.locate(coords)]

    def split(
        self, parent: int, second: np.ndarray, networks: list[nn.Module], n_shared: int
    ) -> None:
        """Give a leaf two children. `second` says which of its cells go to the second."""
        self.node_of_cell[self.node_of_cell == parent] = len(self.nodes) + second
        for number, network in enumerate(networks, 1):
            self.nodes.append(
                Node(f"{self.nodes[parent].name}.{number}", parent, n_shared, network)
            )

    def outputs(self, features: np.ndarray, regions: np.ndarray, forward: Forward) -> np.ndarray:
        """Return each row's outputs from the branch of its own region."""
        order, counts = np.argsort(regions, kind="stable"), np.bincount(regions)
        groups = zip(self.leaves, np.split(order, np.cumsum(counts)[:-1]), strict=False)
        parts = [
            forward(self.nodes[leaf].network, features, rows) for leaf, rows in groups if len(rows)
        ]
        outputs = np.empty((len(regions), parts[0].shape[1]), np.float32)
        outputs[order] = np.concatenate(parts)
        return outputs

    def all_outputs(self, features: np.ndarray, forward: Forward) -> np.ndarray:
        """Return (rows, branches, outputs). Layers that branches share run once."""
        cuts = sorted({node.n_shared for node in self.nodes} - {0})
        done: dict[tuple[int, ...], np.ndarray] = {}
        branches = []
        for node in (self.nodes[leaf] for leaf in self.leaves):
            if not is_chain(node.network):
                branches.append(forward(node.network, features, None))
                continue
            layers, values, start = layers_of(node.network), features, 0
            for cut in (cut for cut in cuts if cut <= node.n_shared):
                if (key := tuple(map(id, layers[:cut]))) not in done:
                    done[key] = forward(nn.Sequential(*layers[start:cut]), values, None)
                values, start = done[key], cut
            branches.append(forward(nn.Sequential(*layers[start:]), values, None))
        return np.stack(branches, axis=1)

    def state(self) -> dict[str, Any]:
        """Return the tree as JSON values and arrays."""
        return {
            "cells": self.cells.state(),
            "nodes": [vars(node) | {"network": weights_of(node.network)} for node in self.nodes],
            "node_of_cell": self.node_of_cell,
            "attempts": [asdict(attempt) for attempt in self.attempts],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, blank: nn.Module) -> "RegionTree":
        """Undo `state`, given a network of the right shape."""
        nodes: list[Node] = []
        for saved in state["nodes"]:
            parent = saved["parent"]
            network = blank if parent is None else fork(nodes[parent].network, saved["n_shared"])
            load_weights(network, saved["network"])
            nodes.append(Node(**saved | {"network": network}))
        attempts = [Attempt(**attempt) for attempt in state["attempts"]]
        return cls(restore_cells(space, state["cells"]), nodes, state["node_of_cell"], attempts)
