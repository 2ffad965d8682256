"""The built-in networks. `n_features` counts one step's features; `n_steps` is 1 for a table."""

from itertools import pairwise

from torch import nn

from stargeo.core.errors import StargeoError
from stargeo.models.layers import Attention, Dense, Recurrent, Snapshot


def dnn(
    n_features: int,
    n_steps: int,
    n_outputs: int,
    depth: int,
    width: int,
    snapshot: int | None = None,
) -> nn.Sequential:
    """Dense ReLU layers. A series is flattened, or cut to step `snapshot`, counted from 1."""
    if snapshot is not None and snapshot > n_steps:
        raise StargeoError(f"model.snapshot is {snapshot}, but the data has {n_steps} step(s)")
    entry: list[nn.Module] = []
    if n_steps > 1 and snapshot is not None:
        entry = [Snapshot(snapshot - 1)]
    elif n_steps > 1:
        entry, n_features = [nn.Flatten()], n_steps * n_features
    stack = _dense_stack(n_features, depth, width)
    return nn.Sequential(*entry, *stack, Dense(width, n_outputs, relu=False))


def lstm(n_features: int, n_steps: int, n_outputs: int, depth: int, width: int) -> nn.Sequential:
    """Dense ReLU layers at each step, then an LSTM whose last state gives the output."""
    _require_series(n_steps)
    stack = _dense_stack(n_features, depth, width)
    return nn.Sequential(*stack, Recurrent(width, width), Dense(width, n_outputs, relu=False))


def lstm_attention(
    n_features: int, n_steps: int, n_outputs: int, depth: int, width: int
) -> nn.Sequential:
    """As `lstm`, with attention over all of the LSTM's states."""
    _require_series(n_steps)
    return nn.Sequential(
        *_dense_stack(n_features, depth, width),
        Recurrent(width, width, all_steps=True),
        Attention(width),
        Dense(width, n_outputs, relu=False),
    )


def moderator(
    n_features: int, n_steps: int, n_branches: int, n_outputs: int, width: int
) -> nn.Sequential:
    """STAR's moderator: a weight for each branch and output, starting at the plain average.

    It has four hidden layers, of which the last is an LSTM when the input is a series.
    """
    last = Recurrent(width, width) if n_steps > 1 else Dense(width, width)
    weights = Dense(width, n_branches * n_outputs, relu=False)
    nn.init.zeros_(weights.weight)
    nn.init.constant_(weights.bias, 1 / n_branches)
    return nn.Sequential(*_dense_stack(n_features, 3, width), last, weights)


def _dense_stack(n_features: int, depth: int, width: int) -> list[Dense]:
    return [Dense(*sizes) for sizes in pairwise([n_features] + [width] * depth)]


def _require_series(n_steps: int) -> None:
    if n_steps < 2:
        raise StargeoError(
            "an LSTM needs a time series, and this data has one step: use model=dnn, "
            "set dataset.steps, or list one raster per date in dataset.features"
        )
