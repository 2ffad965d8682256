"""Checking downloaded rasters, and taking part of one without downloading the rest."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.windows import Window, intersect, intersection

from stargeo.core.files import atomic
from stargeo.data.sentinel2.conventions import Bounds, project_box
from stargeo.data.sentinel2.regrid import window_around
from stargeo.fetch.web import BadReplyError, Web

# Metres. Clips are cut on multiples of this, so that 10, 20 and 60 m pixels still line up.
CLIP_STEP = 60


def check_raster(path: Path) -> None:
    """Refuse a file that is not imagery or is cut short. An error page can come with HTTP 200."""
    try:
        # Only these drivers, since other formats can point to further files.
        with rasterio.open(
            path, driver="JP2OpenJPEG" if path.suffix == ".jp2" else "GTiff"
        ) as file:
            for window in file.block_windows(1):
                file.read(1, window=window[1])
    except RasterioError:
        raise BadReplyError("the file is cut short or is not a raster") from None


def serves_parts(web: Web, url: str) -> bool:
    """Say whether the server answers a request for a range of bytes with just that."""
    how: dict[str, Any] = {"headers": {"Range": "bytes=0-0"}, "stream": True}
    return web.ask(url, lambda reply: reply.status_code == HTTPStatus.PARTIAL_CONTENT, **how)


def download_clip(web: Web, url: str, path: Path, box: tuple[Bounds, CRS]) -> None:
    """Copy the pixels of a cloud-optimised GeoTIFF that lie in the box."""

    def attempt() -> None:
        options = {
            "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
            "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
            "GDAL_HTTP_LOW_SPEED_TIME": max(int(web.timeout), 1),
            "GDAL_HTTP_CONNECTTIMEOUT": max(int(web.timeout), 1),
            "CPL_VSIL_CURL_USE_HEAD": False,
            "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/",  # A cached failure would spoil each retry.
        }
        try:
            with rasterio.Env(**options), rasterio.open(f"/vsicurl/{url}", driver="GTiff") as file:
                window = _clip_window(file, project_box(*box, file.crs))
                values = file.read(window=window)
                profile = file.profile | {"transform": file.window_transform(window)}
        except RasterioError:
            raise BadReplyError("a part of the file did not arrive") from None
        profile |= {"height": window.height, "width": window.width, "compress": "deflate"}
        # GDAL does not report a full disk when it closes a file, but Python does.
        with rasterio.MemoryFile() as memory, atomic(path) as scratch:
            with memory.open(**profile, predictor=2) as clip:
                clip.write(values)
            scratch.write_bytes(memory.read())

    if not path.exists():
        web.persist(url, attempt)


def _clip_window(file: rasterio.DatasetReader, bounds: Bounds) -> Window:
    step = max(round(CLIP_STEP / file.res[0]), 1)
    a, _, west, _, e, north = file.transform[:6]
    coarse = window_around(bounds, Affine(a * step, 0, west, 0, e * step, north))
    # One step of margin leaves room for resampling.
    col, row, width, height = (step * int(value) for value in coarse.flatten())
    wanted = Window(col - step, row - step, width + 2 * step, height + 2 * step)
    whole = Window(0, 0, file.width, file.height)
    # The box can touch a scene's outline in degrees and yet miss its pixels.
    return intersection(wanted, whole) if intersect(wanted, whole) else Window(0, 0, step, step)
