"""The overrides that read the public data sets of data/README.md."""

from pathlib import Path

PAPER_SIZE = ["model.depth=7", "model.width=10"]
PAPER_SPLIT = ["split=random", "split.val=0.2", "split.test=0.6"]
CALIFORNIA = "california_housing.csv.gz"


def landsat(folder: Path) -> list[str]:
    """One Landsat 8 scene with Cropland Data Layer labels."""
    scene = folder / "landsat_cdl"
    files = f"dataset.features={scene / 'image.tif'}", f"dataset.labels={scene / 'labels.tif'}"
    return ["dataset=raster", *files]


def central_valley(folder: Path) -> list[str]:
    """Sentinel-2 series at points, with their own split."""
    keys = "dataset.target=crop dataset.task=classification dataset.steps=36 dataset.nodata=0"
    return [*_table(folder / "central_valley_crops.csv.gz", "lon,lat"), *keys.split()]


def california(folder: Path) -> list[str]:
    """House values by block group, with their own split."""
    keys = "dataset.target=median_house_value dataset.task=regression"
    return [*_table(folder / CALIFORNIA, "longitude,latitude"), *keys.split()]


def modis(folder: Path) -> list[str]:
    """Land surface temperature without features, with the competition's own test rows."""
    return [*_table(folder / "modis_temperature.csv.gz", "lon,lat"), "dataset.target=temperature"]


def _table(path: Path, coords: str) -> list[str]:
    place = f"dataset.coords=[{coords}]", "dataset.crs=EPSG:4326"
    return ["dataset=table", f"dataset.path={path}", *place, "split=column"]
