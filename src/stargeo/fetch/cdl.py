"""Getting the Cropland Data Layer: a clip from the CropScape service, or the national file."""

import math
import shutil
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

import requests

from stargeo.core.errors import StargeoError
from stargeo.core.files import atomic
from stargeo.data.sentinel2.conventions import Bounds, overlap
from stargeo.fetch.rasters import check_raster
from stargeo.fetch.web import BadReplyError, Web

ALBERS = "EPSG:5070"
COVERED = (-2_420_000, 270_000, 2_300_000, 3_330_000)  # a box around the contiguous US, in Albers
MARGIN = 90  # metres


def require_coverage(bounds: Bounds) -> None:
    """Refuse a box, in Albers metres, that the CDL does not reach."""
    if not overlap(bounds, COVERED):
        raise StargeoError("the CDL covers the contiguous US only: set labels=none for elsewhere")


def fetch_clip(web: Web, service: str, year: int, bounds: Bounds, folder: Path) -> Path:
    """Get the CDL for a box in Albers metres."""
    edges = [math.floor(edge - MARGIN) for edge in bounds[:2]]
    edges += [math.ceil(edge + MARGIN) for edge in bounds[2:]]
    path = folder / "cdl_{}_x{}y{}_x{}y{}.tif".format(year, *edges)
    if not path.exists():
        request = f"{service}?year={year}&bbox={','.join(map(str, edges))}"
        try:
            web.download(web.ask(request, _returned_url), path, check_raster)
        except StargeoError as error:
            raise StargeoError(f"{error}; if the service is down, set labels=national") from None
    return path


def fetch_national(web: Web, prefix: str, year: int, folder: Path) -> Path:
    """Get the whole country's CDL."""
    path = folder / f"{year}_30m_cdls.tif"
    archive = path.with_suffix(".zip")
    if not path.exists():
        web.download(f"{prefix.rstrip('/')}/{archive.name}", archive, _check_zip)
        with zipfile.ZipFile(archive) as zipped:
            rasters = [each for each in zipped.infolist() if each.filename.endswith(".tif")]
            if not rasters:
                raise StargeoError(
                    f"{archive} holds no GeoTIFF: unzip it and give its raster as dataset.labels"
                )
            largest = max(rasters, key=lambda each: each.file_size)
            with atomic(path) as scratch, zipped.open(largest) as source, scratch.open("wb") as out:
                shutil.copyfileobj(source, out)
        archive.unlink()
    return path


def _returned_url(reply: requests.Response) -> str:
    try:
        url = ElementTree.fromstring(reply.content).findtext(".//{*}returnURL")
    except ElementTree.ParseError:
        url = None
    if not url:
        raise BadReplyError("the reply names no file")
    return url.strip()


def _check_zip(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            intact = archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error):
        intact = False
    if not intact:
        raise BadReplyError("the file is damaged or is not a zip file")
