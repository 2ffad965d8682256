"""Writing tiled GeoTIFFs with band names, colours and class names."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetWriter

from stargeo.core.classes import Classes
from stargeo.formats.colours import colours_of
from stargeo.formats.geotiff_check import written_whole
from stargeo.formats.pixel_grid import TILE, PixelGrid
from stargeo.formats.table_text import printable


@contextmanager
def create_geotiff(
    path: Path,
    grid: PixelGrid,
    dtype: Any,
    nodata: float,
    band_names: list[str],
    classes: Classes | None = None,
) -> Iterator[DatasetWriter]:
    """Open a tiled GeoTIFF for writing, with the colours and class names that a GIS shows."""
    colours = {}
    header_bytes = 2048 + len(band_names) * (256 + 16 * (grid.height * grid.width // TILE**2))
    if classes and np.dtype(dtype).kind == "u":  # A colour table needs unsigned codes.
        triples = [tuple(bytes.fromhex(colour[1:])) for colour in colours_of(classes)]
        colours = dict(zip(map(int, classes.codes), triples, strict=True))
        header_bytes += 6 * (np.iinfo(dtype).max + 1)
        _write_class_names(classes, path.with_name(path.name + ".aux.xml"))
    # GDAL would take three or four bands of bytes for a colour picture.
    grey = {"photometric": "minisblack"} if len(band_names) > 1 else {}
    with written_whole(path, header_bytes):
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            file = rasterio.open(
                path, "w", driver="GTiff", height=grid.height, width=grid.width, crs=grid.crs,
                transform=grid.transform, count=len(band_names), dtype=dtype, nodata=nodata,
                tiled=True, blockxsize=TILE, blockysize=TILE, compress="deflate", zlevel=1,
                bigtiff="if_safer", interleave="band", **grey,
            )  # fmt: skip
        try:
            file.descriptions = band_names
            if colours:
                file.write_colormap(1, colours)
            yield file
        finally:
            with rasterio.Env():  # Outside an Env, GDAL prints its errors itself.
                file.close()


def _write_class_names(classes: Classes, path: Path) -> None:
    """GeoTIFF has no place for class names. GDAL, and so QGIS, reads them from this sidecar."""
    root = Element("PAMDataset")
    listing = SubElement(SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    name_of = dict(zip(classes.codes, classes.names, strict=True))
    for code in range(max(classes.codes) + 1):
        SubElement(listing, "Category").text = printable(name_of.get(code, ""))
    ElementTree(root).write(path, encoding="utf-8")
