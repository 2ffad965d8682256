"""COVID-GAN's two networks. Images are (channels, rows, columns)."""

import torch
from torch import Tensor, nn

NOISE = 4  # random inputs per row


class Generator(nn.Module):
    """Gives a row's value from its features, its surroundings on the grid, and noise."""

    def __init__(self, n_features: int, width: int) -> None:
        super().__init__()
        self.surroundings = _convolutions(n_features + 1, width, width)
        self.head = nn.Sequential(
            nn.Linear(n_features + width + NOISE, 2 * width),
            nn.LeakyReLU(0.2),
            nn.Linear(2 * width, 2 * width),
            nn.LeakyReLU(0.2),
            nn.Linear(2 * width, 1),
        )

    def describe_cells(self, background: Tensor) -> Tensor:
        """Return (cells, width) from the image of each cell's usual features."""
        return self.surroundings(background).flatten(1).T

    def forward(self, features: Tensor, surroundings: Tensor, noise: Tensor) -> Tensor:
        return self.head(torch.cat([features, surroundings, noise], dim=1))[:, 0]


class Discriminator(nn.Module):
    """Judges the 5 x 5 window around each cell of a map: a positive logit means real."""

    def __init__(self, n_features: int, width: int) -> None:
        super().__init__()
        self.layers = _convolutions(n_features + 2, width, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(image).flatten()


def paint(values: Tensor, cells: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return an image: each cell's mean of (rows, channels) values, then 1 where it has any."""
    values = torch.cat([values, values.new_ones(len(values), 1)], dim=1)
    sums = values.new_zeros(shape[0] * shape[1], values.shape[1]).index_add(0, cells, values)
    return (sums / sums[:, -1:].clamp(min=1)).T.reshape(-1, *shape)


def _convolutions(n_inputs: int, width: int, n_outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(n_inputs, width, 3, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(width, width, 3, padding=1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(width, n_outputs, 1),
    )
