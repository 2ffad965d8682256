"""Simulated points on the unit square, with regions of a known shape planted among them."""

import numpy as np
import pandas as pd

from stargeo.core.samples import Task
from stargeo.data.dataset import TableData
from stargeo.data.table import from_frame

N_FEATURES = 5
N_CLASSES = 4


def load(
    n: int, shape: str, task: Task, noise: float, correlated: float, reach: float, seed: int
) -> TableData:
    """Return points whose features look alike everywhere, but mean other things in each region."""
    random = np.random.default_rng(seed)
    x, y = random.random((2, n))
    region = planted(shape, x, y, random)
    if task == "regression":
        features = random.normal(size=(n, N_FEATURES))
        slopes = np.array([[1, 0.5], [-1, 0.5], [1, -0.7], [-0.4, -1]])[region]
        mean = (slopes * features[:, :2]).sum(axis=1) + 0.5 * np.sin(2 * features[:, 2])
        field = smooth_field(x, y, reach, random, correlated)
        target = mean + field + noise * random.normal(size=n)
    else:
        fields = [smooth_field(x, y, reach, random, correlated) for _ in range(N_CLASSES)]
        target = (np.stack(fields) + random.gumbel(size=(N_CLASSES, n))).argmax(axis=0)
        # Each region swaps other pairs of the classes' signatures.
        signature = np.array([[0, 1, 2, 3], [1, 0, 2, 3], [0, 1, 3, 2], [2, 3, 0, 1]])[
            region, target
        ]
        features = np.eye(N_FEATURES)[signature] + noise * random.normal(size=(n, N_FEATURES))
    names = [f"x{number + 1}" for number in range(N_FEATURES)]
    frame = pd.DataFrame(features, columns=names).assign(x=x, y=y, target=target)
    data = from_frame(
        frame, name="sim_regions", target="target", task=task, coords=["x", "y"],
        features=names, simulated=True,
    )  # fmt: skip
    data.true_region = region
    return data


def planted(shape: str, x: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return each point's region. The seed moves and turns the shapes."""
    angle, phase = random.uniform(0, 2 * np.pi, 2)
    x, y = x - random.uniform(0.45, 0.55), y - random.uniform(0.45, 0.55)
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    above, beside = v > 0.08 * np.sin(12 * u + phase), u > 0.08 * np.sin(10 * v + phase)
    regions = {
        "none": np.zeros(len(x)),
        "wavy": above,
        "quarters": 2 * above + beside,
        "discs": (np.hypot(u - 0.22, v) < 0.18) + 2 * (np.hypot(u + 0.22, v - 0.1) < 0.14),
        "stripes": np.floor(u / 0.25) % 2,
        "nested": np.digitize(np.hypot(u, v), [0.2, 0.4]),
    }
    return regions[shape].astype(np.int8)


def smooth_field(
    x: np.ndarray, y: np.ndarray, reach: float, random: np.random.Generator, sd: float = 1.0
) -> np.ndarray:
    """Return a field with covariance sd^2 exp(-d / reach), as a sum of random waves."""
    n_waves = 300
    frequencies = (
        random.normal(size=(n_waves, 2)) / np.abs(random.normal(size=(n_waves, 1))) / reach
    )
    waves = zip(frequencies, random.uniform(0, 2 * np.pi, n_waves), strict=True)
    if not sd:  # The waves are drawn all the same, so that later draws do not depend on it.
        return np.zeros(len(x))
    total = sum(np.cos(a * x + b * y + phase) for (a, b), phase in waves)
    return sd * (total * np.sqrt(2 / n_waves))
