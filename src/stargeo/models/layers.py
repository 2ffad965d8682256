"""The layers that the built-in networks are made of.

Inputs are (samples, features), or (samples, steps, features) for a time series.
"""

import torch
from torch import Tensor, nn

from stargeo.models.building import torch_threads


class Dense(nn.Linear):
    """x W' + b, then ReLU unless it is an output layer. On a series it acts on each step."""

    def __init__(self, n_inputs: int, n_outputs: int, relu: bool = True) -> None:
        self.relu = relu
        super().__init__(n_inputs, n_outputs)

    def reset_parameters(self) -> None:
        # Narrow, deep ReLU stacks lose units for good under the usual initialisation.
        with torch_threads(1):
            nn.init.orthogonal_(self.weight, gain=2**0.5 if self.relu else 0.5)
        nn.init.constant_(self.bias, 0.1 if self.relu else 0.0)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = super().forward(inputs)
        return torch.relu(outputs) if self.relu else outputs


class Recurrent(nn.Module):
    """One LSTM layer. It returns the last hidden state, or with `all_steps` every one."""

    def __init__(self, n_inputs: int, width: int, all_steps: bool = False) -> None:
        super().__init__()
        self.all_steps = all_steps
        self.lstm = nn.LSTM(n_inputs, width, batch_first=True)
        with torch.no_grad():  # An open forget gate lets early dates reach the output.
            self.lstm.get_parameter("bias_ih_l0")[width : 2 * width] += 1.0

    def forward(self, series: Tensor) -> Tensor:
        states, _ = self.lstm(series)
        return states if self.all_steps else states[:, -1]


class Attention(nn.Module):
    """sum_t softmax_t(v . tanh(h_t)) h_t, which starts as the plain mean over time."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(width))

    def forward(self, states: Tensor) -> Tensor:
        weights = torch.softmax(torch.tanh(states) @ self.query, dim=1)
        return (weights.unsqueeze(2) * states).sum(dim=1)


class Snapshot(nn.Module):
    """One step of a series."""

    def __init__(self, step: int) -> None:
        super().__init__()
        self.step = step

    def forward(self, series: Tensor) -> Tensor:
        return series[:, self.step]
