"""Small rasters for tests."""

import numpy as np
import rasterio
from affine import Affine

UTM = {"crs": "EPSG:32611", "transform": Affine(20, 0, 250_000, 0, -20, 4_050_000)}


def write_raster(path, values, names=None, **profile):
    values = values[None] if values.ndim == 2 else values
    shape = dict(zip(("count", "height", "width"), values.shape, strict=True))
    with rasterio.open(
        path, "w", driver="GTiff", dtype=values.dtype, **shape, **UTM | profile
    ) as file:
        file.write(values)
        if names:
            file.descriptions = names
    return path


def read_raster(path, band=1):
    with rasterio.open(path) as file:
        return file.read(band)


def two_crops(height=40, width=300):
    """Return labels of 5 and 212, and two bands that tell them apart."""
    random = np.random.default_rng(0)
    labels = random.choice([5, 212], (height, width)).astype(np.uint8)
    bands = np.stack([labels == 5, labels != 5]) * 1000 + random.normal(
        2000, 50, (2, height, width)
    )
    return bands.astype(np.int16), labels
