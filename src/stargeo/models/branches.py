"""Branching a network along its top-level children."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


def is_chain(network: nn.Module) -> bool:
    """Return whether the network just applies its children in turn, so that it can be cut."""
    return isinstance(network, nn.Sequential) and type(network).forward is nn.Sequential.forward


def layers_of(network: nn.Module) -> list[nn.Module]:
    """Return the top-level children, in order."""
    return list(network) if isinstance(network, nn.Sequential) else list(network.children())


def shared_layers(network: nn.Module, share: float) -> int:
    """Return how many leading children stay shared if `share` of those with weights are copied."""
    weighted = [
        i for i, layer in enumerate(layers_of(network)) if any(True for _ in layer.parameters())
    ]
    n_own = max(math.ceil(share * len(weighted) - 1e-9), 1)
    return weighted[-n_own] if n_own < len(weighted) else 0


def fork(network: nn.Module, n_shared: int) -> nn.Module:
    """Return a copy whose first `n_shared` children are the very same objects."""
    return copy.deepcopy(network, {id(layer): layer for layer in layers_of(network)[:n_shared]})


@contextmanager
def frozen(layers: list[nn.Module]) -> Iterator[None]:
    """Keep the layers' weights and running statistics fixed while a network around them trains."""

    def stay_in_eval(layer: nn.Module, _: object) -> None:
        layer.eval()

    live = [p for layer in layers for p in layer.parameters() if p.requires_grad]
    hooks = [part.register_forward_pre_hook(stay_in_eval) for x in layers for part in x.modules()]
    for parameter in live:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
        for parameter in live:
            parameter.requires_grad_(True)
