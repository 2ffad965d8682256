"""Finding L2A products: SAFE folders, zipped ones, and folders of band files."""

import json
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

from stargeo.core.errors import StargeoError
from stargeo.data.sentinel2.conventions import ASSETS, PRODUCT_METADATA, UNFINISHED, tile_in

_BAND_OF = {name.upper(): band for band, asset in ASSETS.items() for name in (band, asset)}
# MSK_ files are a SAFE product's quality masks, which are named after bands too.
_BAND_FILE = re.compile(
    rf"(?!MSK_)(?:(?P<prefix>.*)[_.-])?(?P<band>{'|'.join(_BAND_OF)})"
    r"(?:_(?P<metres>\d+)m)?\.(?:jp2|tiff?)",
    re.IGNORECASE,
)
_DATE = re.compile(r"(?<!\d)(20[1-9]\d)[-/]?(0[1-9]|1[0-2])[-/]?(0[1-9]|[12]\d|3[01])(?!\d)")


@dataclass(frozen=True, order=True)
class File:
    """A file on disk, or a `member` of a zip file there."""

    path: Path
    member: str = ""

    @property
    def location(self) -> PurePosixPath:
        return PurePosixPath(self.path.as_posix(), self.member)

    @property
    def gdal_name(self) -> str:
        return f"/vsizip/{{{self.path}}}/{self.member}" if self.member else str(self.path)

    def read_bytes(self) -> bytes:
        if not self.member:
            return self.path.read_bytes()
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(self.member)


@dataclass(frozen=True)
class Product:
    """One tile on one day."""

    name: str
    day: date
    tile: str | None
    baseline: float | None
    bands: dict[str, File]  # the finest file of each band, and of SCL
    metadata_file: File | None
    metadata: ElementTree.Element | None  # MTD_MSIL2A.xml
    item: dict[str, Any] | None  # the STAC item, which is read only if there is no metadata


def is_band_file(path: Path) -> bool:
    """Say whether a file is named like a single band."""
    return bool(_BAND_FILE.fullmatch(path.name))


def find_products(roots: Sequence[Path]) -> list[Product]:
    """Return the products in or under the given paths, by date and then newest baseline first."""
    files = sorted({file for root in roots for file in _files_under(root.resolve())})
    beside: dict[PurePosixPath, list[File]] = defaultdict(list)
    groups: dict[tuple[PurePosixPath, str], dict[str, tuple[int, File]]] = defaultdict(dict)
    for file in files:
        beside[file.location.parent].append(file)
        if match := _BAND_FILE.fullmatch(file.location.name):
            folder, metres = _product_folder(file.location)
            candidate = int(match["metres"] or metres), file
            bands = groups[folder, match["prefix"] or ""]
            band = _BAND_OF[match["band"].upper()]
            bands[band] = min(candidate, bands.get(band, candidate))
    products = [
        _describe(folder, prefix, {band: file for band, (_, file) in bands.items()}, beside[folder])
        for (folder, prefix), bands in groups.items()
    ]
    return sorted(products, key=lambda product: (product.day, -(product.baseline or 0)))


def _files_under(root: Path) -> Iterator[File]:
    paths = [root] if root.is_file() else []
    for folder, subfolders, names in os.walk(root, followlinks=True):
        # Hidden folders hold partial downloads, and archives made on a Mac add hidden twins.
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths += [Path(folder, name) for name in names if not name.startswith(".")]
    for path in paths:
        if path.suffix == UNFINISHED:
            raise StargeoError(
                f"a download into {path.parent} has not finished: run `{path.read_text()}` "
                f"again, or delete {path.name} to use the scenes that are there"
            )
        yield from _members(path) if path.suffix.lower() == ".zip" else [File(path)]


def _members(path: Path) -> list[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [File(path, name) for name in archive.namelist() if "/." not in f"/{name}"]
    except zipfile.BadZipFile:
        raise StargeoError(f"{path} is cut short or is not a zip file: download it again") from None


def _product_folder(band_file: PurePosixPath) -> tuple[PurePosixPath, int]:
    """Return the folder that a band's metadata would be in, and the resolution of its own."""
    resolution = re.fullmatch(r"R(\d+)m", band_file.parent.name)
    folder = band_file.parents[1] if resolution else band_file.parent
    if folder.name == "IMG_DATA" and folder.parent.parent.name == "GRANULE":
        folder = folder.parents[2]
    return folder, int(resolution[1]) if resolution else 0


def _describe(
    folder: PurePosixPath, prefix: str, bands: dict[str, File], beside: list[File]
) -> Product:
    by_name = {file.location.name: file for file in beside}
    names = f"{prefix} {folder.name}"
    if "MTD_MSIL1C.xml" in by_name or "L1C" in names:
        raise StargeoError(f"{folder} is a Level-1C product: use Level-2A, and move this one away")
    metadata = item = baseline = None
    if source := by_name.get(PRODUCT_METADATA):
        metadata = _parse(source, ElementTree.fromstring)
        baseline = metadata.findtext(".//PROCESSING_BASELINE")
        facts = [metadata.findtext(f".//{tag}") for tag in ("PRODUCT_START_TIME", "PRODUCT_URI")]
    else:
        source, item = _stac_item(beside, prefix)
        properties = item["properties"] if item else {}
        baseline = properties.get("s2:processing_baseline")
        keys = "datetime", "s2:product_uri", "sentinel:product_id", "grid:code", "s2:mgrs_tile"
        facts = [properties.get(key) for key in keys]
    # The metadata comes first, so names count only where it is silent.
    text = " ".join([*filter(None, facts), names])
    if baseline is None and (match := re.search(r"_N(\d\d)(\d\d)_", text)):
        baseline = f"{match[1]}.{match[2]}"
    return Product(
        name=f"{folder.name}/{prefix}" if prefix and metadata is None else folder.name,
        day=_day(f"{text} {'/'.join(folder.parts[-4:])}", folder),
        tile=tile_in(text),
        baseline=float(baseline) if baseline else None,
        bands=bands,
        metadata_file=source,
        metadata=metadata,
        item=item,
    )


def _day(text: str, folder: PurePosixPath) -> date:
    try:
        return date.fromisoformat("-".join(_DATE.findall(text)[0]))
    except (IndexError, ValueError):
        raise StargeoError(
            f"the bands in {folder} have no date: keep their {PRODUCT_METADATA} or STAC item "
            "beside them, or put the date in the folder's name, like 20180801"
        ) from None


def _stac_item(beside: list[File], prefix: str) -> tuple[File | None, dict[str, Any] | None]:
    """Return the item that describes the bands whose names start with `prefix`."""
    documents = {f: _parse(f, json.loads) for f in beside if f.location.suffix == ".json"}
    items = [
        (file, document)
        for file, document in documents.items()
        if isinstance(document, dict) and {"id", "assets", "properties"} <= document.keys()
    ]
    if day := _DATE.search(prefix):  # Several products may share the folder.
        named = [(file, item) for file, item in items if item["id"] in prefix]
        iso = "-".join(day.groups())
        items = named or [(f, i) for f, i in items if iso in str(i["properties"].get("datetime"))]
    return items[0] if len(items) == 1 else (None, None)


def _parse(file: File, parser: Any) -> Any:
    try:
        return parser(file.read_bytes())
    except (ElementTree.ParseError, ValueError, zipfile.BadZipFile) as error:
        raise StargeoError(f"{file.location} is damaged ({error}): download it again") from None
