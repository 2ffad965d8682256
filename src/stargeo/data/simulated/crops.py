"""A simulated Sentinel-2 scene of fields, with clouds and planted regions, at any size.

Every value is a function of the seed and the pixel's position, so windows are made on demand.
Regions differ in what the features show (soil, season, crop shares) and in what they do not:
neighbouring regions grow some pairs of crops on each other's calendars.
"""

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from stargeo.core.compiled import compiled
from stargeo.data.crops import CROPS
from stargeo.data.dataset import SceneData
from stargeo.data.raster.labels import Labels, check_size, label_scene
from stargeo.data.scene import Scene
from stargeo.formats.pixel_grid import PixelGrid

BANDS = ["B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"]
N_DATES = 12
SOIL = np.array([0.10, 0.13, 0.17, 0.20, 0.22, 0.24, 0.25, 0.26, 0.32, 0.27])
LEAF = np.array([0.03, 0.06, 0.03, 0.10, 0.32, 0.42, 0.45, 0.46, 0.20, 0.09])
# For each class: the date of peak growth, the season's half length, the cover at the peak,
# the cover out of season, and the brightness of the ground.
CALENDARS = np.array(
    [
        [5.0, 2.2, 0.90, 0.05, 1.0],  # Corn
        [7.0, 2.6, 0.85, 0.05, 1.0],  # Cotton
        [7.5, 1.8, 0.75, 0.05, 1.0],  # Sorghum
        [0.0, 1.8, 0.80, 0.05, 1.1],  # Wheat
        [4.0, 6.0, 0.85, 0.50, 0.9],  # Alfalfa
        [4.5, 4.5, 0.55, 0.20, 1.0],  # Grapes
        [6.0, 8.0, 0.60, 0.50, 0.9],  # Citrus
        [3.0, 5.0, 0.65, 0.30, 1.0],  # Almond
        [5.0, 5.0, 0.80, 0.30, 0.9],  # Walnut
        [5.0, 4.0, 0.50, 0.15, 1.1],  # Pistachio
        [3.5, 1.8, 0.80, 0.05, 1.0],  # Tomato
        [1.0, 1.6, 0.60, 0.05, 1.0],  # Garlic
        [5.0, 9.0, 0.80, 0.70, 0.6],  # Forest
        [0.0, 2.5, 0.35, 0.10, 1.0],  # Grass
        [0.0, 3.0, 0.08, 0.02, 1.2],  # Barren
        [6.0, 9.0, 0.02, 0.02, 0.2],  # Water
        [5.0, 9.0, 0.20, 0.15, 0.8],  # Urban
    ]
)
N_CULTIVATED = 12


def load(size: int, regions: int, field_size: int, clouds: float, seed: int) -> SceneData:
    """Return a `size` x `size` scene with every pixel labelled."""
    origin = Affine(20, 0, 240_000, 0, -20, 4_060_000)
    grid = PixelGrid(size, size, origin, CRS.from_epsg(32611))
    check_size(grid, "sim_crops")
    scene = CropScene(grid, regions, field_size, clouds, seed)
    fields = scene.field_at(Window(0, 0, size, size))
    codes = (scene.field_class + 1).astype(np.float32)
    return label_scene(
        scene,
        Labels.read(grid, lambda strip: codes[fields[strip.toslices()]]),
        name="sim_crops",
        task="classification",
        classes=CROPS,
        simulated=True,
        true_region=scene.field_region[fields].ravel(),
        columns={"field": fields.ravel()},
    )


class CropScene(Scene):
    """Rows of fields, laid like bricks."""

    n_steps = N_DATES
    band_names = BANDS

    def __init__(
        self, grid: PixelGrid, n_regions: int, field_size: int, clouds: float, seed: int
    ) -> None:
        self.grid, self.field_size, self.clouds, self.seed = grid, field_size, clouds, seed
        # The crops and regions behave alike under every seed, so scenes can stand for two
        # parts of one landscape. The seed lays out the fields, the borders and the weather.
        nature, random = np.random.default_rng(0), np.random.default_rng([seed, 1])
        self.leaves = LEAF * nature.normal(1, 0.04, (len(CALENDARS), len(BANDS)))
        self.side = grid.width // field_size + 2
        self.row_shift = random.integers(field_size, size=self.side)
        self.field_region = self._plant_regions(n_regions, random)
        n_fields = len(self.field_region)
        self.field_class = np.zeros(n_fields, np.int64)
        self.field_calendar = np.zeros(n_fields, np.int64)
        self.field_traits = random.normal([0, 1, 1], [0.35, 0.07, 0.05], (n_fields, 3))
        for region in range(n_regions):
            self._farm(region, nature, random)

    def field_at(self, window: Window) -> np.ndarray:
        """Return the field of each pixel, as (rows, columns)."""
        rows, cols = (np.arange(*span, dtype=np.int32) for span in window.toranges())
        courses = rows[:, None] // self.field_size
        along = (cols + self.row_shift[courses].astype(np.int32)) // self.field_size
        return courses * self.side + along

    def read(self, window: Window) -> np.ndarray:
        fields, field_of_pixel = np.unique(self.field_at(window).ravel(), return_inverse=True)
        pixels = self.grid.pixels_in(window)
        spectra = self._spectra(fields).astype(np.float32)
        return _observe(spectra, field_of_pixel, pixels, self.grid.width, self.clouds, self.seed)

    def _plant_regions(self, n_regions: int, random: np.random.Generator) -> np.ndarray:
        """Give each field to the nearest of some seats on a ring, over a wavy plane."""
        y, x = np.divmod(np.arange(self.side**2), self.side)
        x, y = x / self.side - 0.5, y / self.side - 0.5
        phase = random.uniform(0, 2 * np.pi, 3)
        x, y = x + 0.06 * np.sin(9 * y + phase[0]), y + 0.06 * np.sin(9 * x + phase[1])
        turns = (np.arctan2(y, x) + phase[2]) / (2 * np.pi) % 1
        return np.minimum(turns * n_regions, n_regions - 1).astype(np.int8)

    def _farm(self, region: int, nature: np.random.Generator, random: np.random.Generator) -> None:
        """Choose what the region's fields grow, and how."""
        inside = self.field_region == region
        shares = nature.dirichlet(np.full(len(CALENDARS), 8.0))
        calendar_of = np.arange(len(CALENDARS))
        pairs = nature.permutation(N_CULTIVATED)[: 6 if region else 0].reshape(-1, 2)
        calendar_of[pairs] = pairs[:, ::-1]
        self.field_class[inside] = random.choice(len(shares), inside.sum(), p=shares)
        self.field_calendar[inside] = calendar_of[self.field_class[inside]]
        # Regions 2k and 2k + 1 share a soil and a season: features cannot tell them apart.
        self.field_traits[inside] += np.array([0.6, 0, 0.15]) * (region // 2 % 3)

    def _spectra(self, fields: np.ndarray) -> np.ndarray:
        """Return (fields, dates, bands): leaves over soil, by each date's cover."""
        calendar = self.field_calendar[fields]
        peak, half_length, high, low, ground = CALENDARS[calendar].T[:, :, None]
        delay, vigour, soil = self.field_traits[fields].T[:, :, None]
        season = np.exp(-0.5 * ((np.arange(N_DATES) - peak - delay) / half_length) ** 2)
        cover = np.clip((low + (high - low) * season) * vigour, 0, 1)[:, :, None]
        return cover * self.leaves[calendar, None] + (1 - cover) * (ground * soil)[..., None] * SOIL


@compiled
def _observe(
    spectra: np.ndarray,
    field_of_pixel: np.ndarray,
    pixels: np.ndarray,
    width: int,
    clouds: float,
    seed: int,
) -> np.ndarray:
    """Add each pixel's noise to its field's spectra, and blank what lies under cloud."""
    _, n_dates, n_bands = spectra.shape
    seen = np.empty((len(pixels), n_dates, n_bands), np.float32)
    for index, pixel in enumerate(pixels):
        row, col = divmod(pixel, width)
        for date in range(n_dates):
            sky = (seed * n_dates + date) << 40
            patch = (((row + col // 3 + 7 * date) >> 5) << 20) + ((col + 11 * date) >> 5)
            haze = np.nan if _uniform(-1 - sky - patch) < clouds else 0.0
            light = 1 + 0.3 * (_uniform((sky + pixel) * 16 + 15) - 0.5) + haze
            for band in range(n_bands):
                noise = 0.06 * (_uniform((sky + pixel) * 16 + band) - 0.5)
                seen[index, date, band] = spectra[field_of_pixel[index], date, band] * light + noise
    return seen


@compiled(inline="always")
def _uniform(key: int) -> float:
    """Hash a whole number to [0, 1)."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(bits >> np.uint64(40)) / 2.0**24
