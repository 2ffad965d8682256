"""Modules as a user might write them."""

import torch
from torch import nn


class Residual(nn.Module):
    def __init__(self, n_features, n_outputs, width):
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(n_features, width), nn.BatchNorm1d(width), nn.Tanh())
        self.mix = nn.Linear(width, width)
        self.head = nn.Linear(width, n_outputs)

    def forward(self, features):
        hidden = self.encode(features)
        return self.head(hidden + torch.relu(self.mix(hidden)))


def chain(n_features, n_outputs, hidden=12):
    layers = (
        nn.Linear(n_features, hidden),
        nn.Tanh(),
        nn.Dropout(0.05),
        nn.Linear(hidden, n_outputs),
    )
    return nn.Sequential(*layers)


def too_wide(n_features, n_outputs):
    return nn.Linear(n_features, n_outputs + 1)
