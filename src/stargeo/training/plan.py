"""Translating a torch network into the table of layers that the kernels follow."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from stargeo.models.layers import Attention, Dense, Recurrent, Snapshot
from stargeo.training.kernels import layers as ops
from stargeo.training.kernels.gls import HASH_SLOTS
from stargeo.training.kernels.passes import Layout
from stargeo.training.kernels.simd import LANES
from stargeo.training.kernels.tiles import OVERHANG

GLS_ROWS_AT_ONCE = 64
GLS_PASSES = 4  # about how many distinct neighbours there are for each of those rows


@dataclass(frozen=True)
class Plan:
    """A network as the kernels see it, for inputs of one shape."""

    layers: np.ndarray  # of `ops.LAYER`, not yet placed in memory
    blocks: list[list[Tensor]]  # The weights: matrices in turn, each made of tensors side by side.
    first_column: int  # of a row of flattened features
    output_shape: tuple[int, ...]  # of one sample

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for block in self.blocks for tensor in block]

    @property
    def n_weights(self) -> int:
        """The number of weights, padded to whole Lanes."""
        return -(-sum(tensor.numel() for tensor in self.tensors) // LANES) * LANES

    def cost(self, n_neighbours: int = 0) -> int:
        """Return roughly the multiply-adds that a row takes, going forward."""
        n_weights = np.diff(self.layers["weights"], append=sum(map(torch.numel, self.tensors)))
        return int(n_weights @ self.layers["n_steps"]) * min(max(n_neighbours, 1), GLS_PASSES)

    def views(self, weights: np.ndarray) -> Iterator[tuple[Tensor, np.ndarray]]:
        """Pair each of the network's tensors with its part of the kernels' flat `weights`."""
        for block in self.blocks:
            size, height = sum(tensor.numel() for tensor in block), len(block[0])
            matrix, weights = weights[:size].reshape(height, -1), weights[size:]
            for tensor in block:
                width = tensor.numel() // height
                yield tensor, matrix[:, :width] if tensor.ndim == 2 else matrix[:, 0]
                matrix = matrix[:, width:]

    def lay_out(self, n_neighbours: int = 0) -> tuple[Layout, np.ndarray]:
        """Place everything in a thread's memory. Return the layout and the placed layers."""
        layers = self.layers.copy()
        rows_at_once = LANES * math.ceil(ops.SLABS_AT_ONCE / layers["n_steps"].max())
        if n_neighbours:
            rows_at_once = GLS_ROWS_AT_ONCE
        n_tiles = rows_at_once // LANES * max(n_neighbours, 1)
        used = 1

        def take(per_tile: int, spare: int = 0) -> int:
            nonlocal used
            start, used = used, used + int(per_tile) * n_tiles + spare
            return start

        sizes = [int(n) for n in layers["n_steps"] * layers["n_inputs"]]
        sizes.append(math.prod(self.output_shape))
        values = [take(sizes[0], OVERHANG), *map(take, sizes[1:])]
        layers["inputs"], layers["outputs"] = values[:-1], values[1:]
        layers["notes"] = [take(_notes_size(layer)) for layer in layers]
        places = {
            "picks": take(2),
            "places": take(1 + HASH_SLOTS),
            "deltas": take(max(sizes)),
            "more_deltas": take(max(sizes)),
            "scratch": take(3 * sizes[-1], OVERHANG),
        }
        layout = Layout(sizes[0], sizes[-1], self.n_weights, rows_at_once, size=used, **places)
        return layout, layers


def plan_for(network: nn.Module, input_shape: tuple[int, ...]) -> Plan | None:
    """Return the plan for samples of this shape, or None if the kernels cannot run the network."""
    if len(input_shape) not in (1, 2):
        return None
    shape, first_column = input_shape, 0
    records: list[tuple[object, ...]] = []
    blocks: list[list[Tensor]] = []
    input_floor = ops.NO_FLOOR
    for module in _leaves(network):
        n_steps, n_inputs = math.prod(shape[:-1]), shape[-1]
        kind, floor, is_series = type(module), ops.NO_FLOOR, len(shape) == 2
        if kind is nn.Flatten and (module.start_dim, module.end_dim) == (1, -1):
            shape = (n_steps * n_inputs,)
            continue
        if kind is Snapshot and is_series and not records and module.step in range(n_steps):
            shape, first_column = (n_inputs,), cast(Snapshot, module).step * n_inputs
            continue
        own: list[Tensor] = list(module.parameters())
        if kind is Dense and own[0].shape[1] == n_inputs:
            code, parts, shape = ops.DENSE, [own[:1], own[1:]], (*shape[:-1], len(own[0]))
            floor = np.float32(0) if module.relu else floor
        elif kind is Recurrent and is_series and own[0].shape[1] == n_inputs:
            by_input, by_state, bias, second_bias = own
            code = ops.LSTM_ALL_STEPS if module.all_steps else ops.LSTM
            parts = [[by_input, by_state, second_bias], [bias]]
            shape = (n_steps, by_state.shape[1]) if module.all_steps else (by_state.shape[1],)
        elif kind is Attention and is_series and len(own[0]) == n_inputs:
            code, parts, shape = ops.ATTENTION, [own], (n_inputs,)
        else:
            return None
        start = sum(tensor.numel() for block in blocks for tensor in block)
        sizes = n_steps, n_inputs, shape[-1]
        records.append((code, *sizes, start, 0, 0, 0, not records, floor, input_floor))
        blocks += parts
        input_floor = floor
    plan = Plan(np.array(records, ops.LAYER), blocks, first_column, shape)
    is_plain = all(tensor.dtype == torch.float32 and tensor.is_cpu for tensor in plan.tensors)
    has_hooks = any(m._forward_hooks or m._forward_pre_hooks for m in network.modules())
    return plan if records and is_plain and not has_hooks else None


def _leaves(network: nn.Module) -> Iterator[nn.Module]:
    if type(network) is nn.Sequential:
        for child in network:
            yield from _leaves(child)
    else:
        yield network


def _notes_size(layer: ops.Layer) -> int:
    n_steps, n_inputs = layer["n_steps"], layer["n_inputs"]
    if layer["kind"] == ops.DENSE:
        return 0
    if layer["kind"] == ops.ATTENTION:
        return n_steps * (1 + n_inputs)
    return (n_steps + 1) * ops.lstm_note_size(n_inputs, layer["n_outputs"])
