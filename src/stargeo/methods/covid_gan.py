"""A reconstruction of COVID-GAN (Bao et al. 2020): a conditional GAN on a grid."""

import copy
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn.functional import softplus
from tqdm import tqdm

from stargeo.core.errors import StargeoError, suggest
from stargeo.core.samples import Samples
from stargeo.core.ties import HAIR, cell_of
from stargeo.core.warp import Warp
from stargeo.learners.least_squares import design
from stargeo.methods.interface import Method, Prediction, State
from stargeo.models.building import load_weights, seeded, torch_threads, weights_of
from stargeo.models.grid_gan import NOISE, Discriminator, Generator, paint
from stargeo.training import History

POI_COUNT = re.compile(r"(?i)(n|num|number(.of)?)?.?pois?(.?(count|num|number))?")
ROWS_PER_STEP = 4_096
ROWS_AT_ONCE = 65_536
CHECKS = 20
DRAWS = 16  # A prediction is the mean of this many generated values.


@dataclass(frozen=True)
class SiteGrid:
    """Square cells over the training sites. Points outside belong to the nearest cell."""

    origin: np.ndarray
    size: float
    last: np.ndarray  # the highest index along x and y

    @classmethod
    def over(cls, points: np.ndarray, most_cells: int) -> Self:
        """Use the sites' own spacing, so that gridded data keeps its grid."""
        sites, extent = np.unique(points, axis=0), np.ptp(points, axis=0)
        gaps = KDTree(sites).query(sites[:: len(sites) // 2000 + 1], 2)[0][:, 1]
        size = max(np.median(gaps), extent.max() / (most_cells - 1)) if len(sites) > 1 else 1.0
        return cls(points.min(axis=0), float(size), cell_of(extent / size + 0.5, -HAIR).astype(int))

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.last[1]) + 1, int(self.last[0]) + 1

    def cells(self, points: np.ndarray) -> np.ndarray:
        nearest = cell_of((points - self.origin) / self.size + 0.5, -HAIR)
        x, y = np.clip(nearest, 0, self.last).T
        return (y * self.shape[1] + x).astype(np.int64)


@dataclass
class CovidGan(Method):
    """Generates each period's map from its features. Where there are no POIs it gives zero."""

    label = "COVID-GAN"
    tasks = ("regression",)
    needs_features = True

    mask: str | None
    steps: int
    width: int
    cells: int
    adversarial: float
    learning_rate: float

    def __post_init__(self) -> None:
        setup, names = self.setup, self.setup.scaling.feature_names
        if self.mask == "auto":
            self.poi_count = next(filter(POI_COUNT.fullmatch, names), None)
        elif self.mask is None or self.mask in names:
            self.poi_count = self.mask
        else:
            raise StargeoError(f"method.mask is not a feature: {suggest(self.mask, names)}")
        self.zero = -setup.scaling.target_offset / setup.scaling.target_scale
        self.device = setup.training.device
        with seeded(setup.seed):
            self.generator = Generator(setup.n_features * setup.n_steps, self.width).to(self.device)
            self._critic = Discriminator(setup.n_features * setup.n_steps, self.width)
            self.draws = torch.randn(DRAWS, NOISE).to(self.device)

    def fit(self, train: Samples, val: Samples) -> None:
        self.warp = Warp.over(points := self.setup.space.planar(train.coords))
        self.grid = SiteGrid.over(self.warp(points), self.cells)
        # Counts have long tails, so both networks see asinh of robustly scaled values.
        columns = np.column_stack([design(train)[:, 1:], train.target])
        self.centre = np.median(columns, axis=0)
        self.spread = np.maximum(np.quantile(np.abs(columns - self.centre), 0.75, axis=0), 0.05)
        shortened = np.arcsinh((columns[:, -1] - self.centre[-1]) / self.spread[-1])
        self.limits = [float(shortened.min() - 1), float(shortened.max() + 1)]
        # A GAN amplifies rounding.
        with torch_threads(1), seeded(self.setup.seed):
            self.background = paint(*self._inputs(train), self.grid.shape)
            self._train(train, val, torch.tensor(shortened, dtype=torch.float32).to(self.device))

    def _train(self, train: Samples, val: Samples, real: torch.Tensor) -> None:
        generator, critic = self.generator, self._critic.to(self.device)
        optimisers = [
            torch.optim.Adam(network.parameters(), betas=(0.5, 0.999))
            for network in (generator, critic)
        ]
        features, cells = self._inputs(train)
        has_pois = torch.tensor(self._has_pois(train), device=self.device)
        zero = math.asinh((self.zero - self.centre[-1]) / self.spread[-1])
        history = self.curves[self.label] = History()
        best_error, best, errors = math.inf, None, []
        batches = _batches(train, np.random.default_rng(self.setup.seed))

        def judged(values: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
            layers = torch.cat([features[rows], values[:, None]], dim=1)
            return critic(paint(layers, cells[rows], self.grid.shape))[cells[rows]]

        def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor, step: int) -> None:
            decay = (1 + math.cos(math.pi * (step - 1) / self.steps)) / 2
            optimiser.param_groups[0]["lr"] = self.learning_rate * decay
            optimiser.zero_grad()
            loss.backward(inputs=optimiser.param_groups[0]["params"])
            optimiser.step()

        for step in tqdm(range(1, self.steps + 1), desc=self.label, leave=False, disable=None):
            rows = next(batches)
            surroundings = generator.describe_cells(self.background)[cells[rows]]
            noise = torch.randn(len(rows), NOISE).to(self.device)
            fake = torch.where(has_pois[rows], generator(features[rows], surroundings, noise), zero)
            fooled = softplus(-judged(real[rows], rows)) + softplus(judged(fake.detach(), rows))
            descend(optimisers[1], fooled.mean(), step)
            # Weighted by the slope of sinh, this is the absolute error in the target's own units.
            slope = real[rows].cosh()
            miss = (slope * (fake - real[rows]).abs()).sum() / slope.sum()
            caught = softplus(-judged(fake, rows)).mean()
            descend(optimisers[0], miss + self.adversarial * caught, step)
            errors.append(miss.item())
            if step % max(1, self.steps // CHECKS) and step < self.steps:
                continue
            error = float(np.abs(self.predict(val).outputs[:, 0] - val.target).mean())
            history.epoch.append(step * len(rows) / len(train))
            history.train_loss.append(float(np.mean(errors)))
            history.val_loss.append(error)
            errors.clear()
            if error < best_error:
                best_error, best = error, copy.deepcopy(generator.state_dict())
        if best is None:
            raise StargeoError("the loss of COVID-GAN turned NaN: lower method.learning_rate")
        generator.load_state_dict(best)

    def predict(self, samples: Samples) -> Prediction:
        values = np.zeros(len(samples))
        with torch_threads(1), torch.no_grad():
            described = self.generator.describe_cells(self.background)
            for start in range(0, len(samples), ROWS_AT_ONCE):
                part = slice(start, start + ROWS_AT_ONCE)
                features, cells = self._inputs(samples.take(part))
                for draw in self.draws:
                    made = self.generator(features, described[cells], draw.expand(len(cells), -1))
                    values[part] += made.clamp(*self.limits).sinh().cpu().numpy() / DRAWS
        values = self.centre[-1] + self.spread[-1] * values
        if self.poi_count:
            values = np.where(self._has_pois(samples), np.maximum(values, self.zero), self.zero)
        return Prediction(values[:, None])

    def state(self) -> State:
        return {
            "generator": weights_of(self.generator),
            "draws": self.draws.cpu().numpy(),
            "background": self.background.contiguous().cpu().numpy(),
            "grid": vars(self.grid),
            "knots": self.warp.knots,
            "centre": self.centre,
            "spread": self.spread,
            "limits": self.limits,
        }

    def restore(self, state: State) -> None:
        load_weights(self.generator, state["generator"])
        self.draws = torch.tensor(state["draws"], device=self.device)
        self.background = torch.tensor(state["background"], device=self.device)
        self.grid, self.warp = SiteGrid(**state["grid"]), Warp(state["knots"])
        self.centre, self.spread, self.limits = state["centre"], state["spread"], state["limits"]

    def summary(self) -> State:
        return {"covid_gan": {"grid": list(self.grid.shape), "mask": self.poi_count}}

    def _inputs(self, samples: Samples) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the rows' shortened features, and their cells."""
        features = np.arcsinh((design(samples)[:, 1:] - self.centre[:-1]) / self.spread[:-1])
        cells = self.grid.cells(self.warp(self.setup.space.planar(samples.coords)))
        return (
            torch.tensor(features, dtype=torch.float32, device=self.device),
            torch.tensor(cells, device=self.device),
        )

    def _has_pois(self, samples: Samples) -> np.ndarray:
        if not self.poi_count:
            return np.ones(len(samples), bool)
        scaling = self.setup.scaling
        column = scaling.feature_names.index(self.poi_count)
        offset, scale = scaling.feature_offset[column], scaling.feature_scale[column]
        counts = samples.features[..., column].reshape(len(samples), self.setup.n_steps)
        return counts.max(axis=1).astype(float) * scale + offset > 1e-6 * abs(offset)


def _batches(train: Samples, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the rows of one period after another, without end."""
    time = np.zeros(len(train)) if train.time is None else train.time
    order = np.argsort(time, kind="stable")
    # Timestamps that differ from row to row are pooled, as a map needs more than a few rows.
    starts = np.flatnonzero(np.diff(time[order])) + 1
    periods = np.split(order, starts[:: 1 + 64 * len(starts) // len(train)])
    while True:
        for period in random.permutation(len(periods)):
            rows = periods[period]
            yield random.choice(rows, min(len(rows), ROWS_PER_STEP), replace=False)
