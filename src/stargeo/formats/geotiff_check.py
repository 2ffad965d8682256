"""Making sure that a GeoTIFF reached the disk. GDAL does not report a full one as it closes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from stargeo.core.errors import StargeoError

SLACK_BYTES = 16 << 10
CACHE_BYTES = 16 << 20  # GDAL would otherwise keep the whole file as it is read back.


@contextmanager
def written_whole(path: Path, header_bytes: int) -> Iterator[None]:
    """Raise unless the GeoTIFF that the block writes and closes can be read back in full."""
    # libtiff can loop for ever if the disk fills within the header, so check for that room first.
    path.write_bytes(bytes(header_bytes + SLACK_BYTES))
    path.unlink()
    try:
        yield
        _read_back(path)
    except (RasterioError, CPLE_BaseError):
        raise StargeoError(
            f"{path.name} could not be written whole, as when the disk is full: "
            "free some space, then repeat the command"
        ) from None


def _read_back(path: Path) -> None:
    with (
        warnings.catch_warnings(action="ignore"),  # The file may have no georeference.
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES),
        rasterio.open(path) as file,
    ):
        for (row, column), window in file.block_windows(1):
            for band in file.indexes:  # This raises for a lost tile, which would read as nodata.
                file.block_size(band, row, column)
            file.read(window=window)
