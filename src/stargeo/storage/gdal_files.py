"""Every file that reading a raster, a vector file or a table depends on."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")
# These are never opened as rasters: GDAL would scan a whole table in search of a grid.
SELF_CONTAINED = (
    ".csv", ".tsv", ".parquet", ".pq", ".geoparquet", ".xlsx", ".xlsm", ".geojson", ".json",
    ".fgb", ".kml", ".kmz", ".zip", ".gz", ".bz2", ".npy",
)  # fmt: skip
# What GDAL looks for beside a raster, though not every driver lists it: after the whole name,
# and in place of the suffix.
ADDED = (".aux.xml", ".ovr", ".msk", ".hdr")
SWAPPED = (".hdr", ".prj", ".wld")


def files_read(path: Path) -> list[Path]:
    """Return `path`, its sidecars and, however deeply nested, a VRT's sources with theirs.

    A folder, such as a Zarr store, gives the files in it. Only files that exist are listed, so a
    sidecar that comes or goes changes the list. A damaged file is left for its reader to refuse.
    """
    found: dict[str, Path] = {}
    unread = [path]
    for source in unread:  # It grows as sources are found.
        if source.is_dir():
            inside = sorted(filter(Path.is_file, source.rglob("*")))
            found |= {os.path.realpath(file): file for file in inside}
        elif source.is_file() and os.path.realpath(source) not in found:
            for file in (source, *_sidecars(source)):
                found.setdefault(os.path.realpath(file), file)
            unread += _vrt_sources(source)
    return list(found.values())


def _sidecars(path: Path) -> list[Path]:
    suffix = path.suffix.lower()
    if suffix in SELF_CONTAINED:
        return []
    if suffix == ".shp":
        return _existing(path.with_suffix(""), SHAPEFILE_PARTS)
    # A GeoPackage that is open in a GIS keeps its latest edits in a log. Readers leave it empty.
    logs = [log for log in _existing(path, ("-wal",)) if log.stat().st_size]
    named = [*_existing(path, ADDED), *_existing(path.with_suffix(""), SWAPPED)]
    return [*logs, *named, *([] if suffix == ".gpkg" or _is_vrt(path) else _listed_by_gdal(path))]


def _existing(start: Path, endings: tuple[str, ...]) -> list[Path]:
    names = (f"{start}{spelt}" for ending in endings for spelt in (ending, ending.upper()))
    return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113 - may be too long


def _listed_by_gdal(path: Path) -> list[Path]:
    import rasterio

    with (
        suppress(rasterio.errors.RasterioError),
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path) as file,
    ):
        return list(filter(Path.is_file, map(Path, file.files)))
    return []


def _is_vrt(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return b"<VRTDataset" in file.read(1024)
    return False


def _vrt_sources(path: Path) -> Iterator[Path]:
    """Read the sources from the XML: GDAL's own list lacks those in archives and containers."""
    if not _is_vrt(path):
        return
    with suppress(ElementTree.ParseError):
        for node in ElementTree.parse(path).iter():
            if node.tag in ("SourceFilename", "SourceDataset") and node.text:
                flags = {name.lower(): value for name, value in node.attrib.items()}
                is_relative = flags.get("relativetovrt", "0") != "0"
                home = (path.resolve() if path.is_symlink() else path).parent
                yield from _files_named(node.text.strip(), home if is_relative else Path())


def _files_named(name: str, home: Path) -> list[Path]:
    """Find the file in a plain path, in NETCDF:"a.nc":rain or in /vsizip/a.zip/b.tif."""
    if (home / name).exists():
        return [home / name]
    parts = re.split(r'[:"{}?]', re.sub(r"^vrt://|/vsi(zip|gzip|tar)/", "", name))
    paths = [Path(part) for part in parts if part]
    stores = [home / path for path in paths if path.suffix == ".zarr"]
    return stores or [
        home / p for path in paths for p in (path, *path.parents) if (home / p).is_file()
    ]
