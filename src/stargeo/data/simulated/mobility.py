"""`dataset=sim_mobility`: simulated weekly visits in a city under lockdown."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from stargeo.data.dataset import TableData
from stargeo.data.mobility.loader import FEATURES
from stargeo.data.table import from_frame

CELL_SIZE = 1000.0
SUBURBS, DOWNTOWN, HOTSPOTS = range(3)
# By region: weekly visits per POI before the lockdown, the share of them lost at its depth, the
# share regained by the last week, and how strongly visits follow income.
VISITS_PER_POI = np.array([32.0, 75.0, 170.0])
LOST = np.array([0.45, 0.80, 0.30])
REGAINED = np.array([0.25, 0.06, 0.35])
INCOME_EFFECT = np.array([-0.5, 0.4, 0.0])


def load(rows: int, columns: int, weeks: int, noise: float, seed: int) -> TableData:
    """Simulate a downtown, suburbs and hotspots, whose visits follow different laws."""
    random = np.random.default_rng(seed)
    y, x = np.indices((rows, columns))
    scale = np.sqrt(rows * columns)

    def smooth(reach: float) -> np.ndarray:
        field = gaussian_filter(random.standard_normal((rows, columns)), reach * scale)
        return (field - field.mean()) / field.std()

    def distance(east: float, north: float) -> np.ndarray:
        return np.hypot(x - east * (columns - 1), y - north * (rows - 1)) / scale

    from_centre = distance(0.68, 0.5)
    region = np.where(from_centre + 0.02 * smooth(0.06) < 0.2, DOWNTOWN, SUBURBS)
    for place in np.array([[0.15, 0.2], [0.25, 0.8], [0.6, 0.08]]) + random.normal(0, 0.02, (3, 2)):
        region[distance(*place) < 0.07] = HOTSPOTS
    harbour = distance(1.08, 0.55) + 0.02 * smooth(0.05) < 0.24
    density = np.exp(-4 * from_centre + 0.4 * smooth(0.03)) * ~harbour
    population = random.poisson(9000 * density)
    attraction = 45 * density + 8 * (region == HOTSPOTS) * ~harbour
    poi_count = random.poisson(attraction * random.gamma(1.5, 1 / 1.5, density.shape))
    wealth = 0.3 * smooth(0.06)

    progress = np.linspace(0, 1, weeks)[:, None, None]
    wave = np.exp(-0.5 * ((progress - 0.62) / 0.22) ** 2)
    cases = random.poisson(0.003 * wave * population * np.exp(-wealth))
    lockdown = 1 / (1 + np.exp(-25 * (progress - 0.15)))
    reopening = np.clip((progress - 0.5) / 0.5, 0, 1)
    mean = poi_count * VISITS_PER_POI[region] * np.exp(INCOME_EFFECT[region] * wealth)
    mean = mean * (1 - LOST[region] * lockdown + REGAINED[region] * reopening)
    luck = np.exp(noise * random.standard_normal(mean.shape) - noise**2 / 2)
    values = {
        "x": CELL_SIZE * (x + 0.5),
        "y": CELL_SIZE * (y + 0.5),
        "week": np.arange(1, weeks + 1)[:, None, None],
        "population": population,
        "income": np.round(85_000 * np.exp(wealth)),
        "poi_count": poi_count,
        "cases": cases,
        "deaths": random.binomial(cases, 0.06),
        "visits": random.poisson(mean * luck),
    }
    frame = pd.DataFrame({k: np.broadcast_to(v, mean.shape).ravel() for k, v in values.items()})
    data = from_frame(
        frame,
        name="sim_mobility",
        target="visits",
        task="regression",
        coords=["x", "y"],
        features=FEATURES,
        time="week",
        simulated=True,
    )
    return replace(data, true_mean=mean.ravel(), true_region=np.tile(region.ravel(), weeks))
