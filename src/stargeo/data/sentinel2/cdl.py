"""The Cropland Data Layer (CDL), on the imagery's grid and grouped into classes."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from stargeo.core.classes import Classes
from stargeo.core.errors import StargeoError
from stargeo.data.crops import CROPS
from stargeo.data.raster.label_rasters import only_band
from stargeo.data.raster.labels import Labels
from stargeo.data.raster.reading import open_raster
from stargeo.formats.pixel_grid import PixelGrid

BACKGROUND = 0
N_CODES = 256


def years_in(name: str) -> set[int]:
    """Return the years that a file's name mentions."""
    return {int(year) for year in re.findall(r"(?<![^\W_])20[0-4]\d(?![^\W_])", name)}


def cdl_files(path: Path, year: int | None) -> list[Path]:
    """Return the file itself, or a folder's GeoTIFFs except those named after another year."""
    if not path.is_dir():
        return [path] if path.exists() else []
    found = [file for file in sorted(path.iterdir()) if file.suffix.lower() in (".tif", ".tiff")]
    years = {year for file in found for year in years_in(file.name)}
    if year is None and len(years) > 1:
        raise StargeoError(
            f"{path} holds the CDL of {sorted(years)}: choose with dataset.label_year"
        )
    return [file for file in found if not year or year in (years_in(file.name) or {year})]


def read_cdl(paths: Sequence[Path], grid: PixelGrid, keep_zero: bool = False) -> Labels:
    """Return each pixel's CDL code, from the first file that has one."""

    def read(strip: Window) -> np.ndarray:
        codes = np.full((strip.height, strip.width), np.nan, np.float32)
        for more in (reader(strip) for reader in readers):
            wanted = np.isnan(codes) & (keep_zero | (more != BACKGROUND))
            np.copyto(codes, more, where=wanted, casting="same_kind")
        return codes

    with ExitStack() as stack:
        readers = [only_band(stack.enter_context(open_raster(path)), grid) for path in paths]
        return Labels.read(grid, read)


def group_codes(
    codes: Labels, groups: Mapping[str, Sequence[int] | int | None]
) -> tuple[Labels, Classes]:
    """Return the pixels whose code is in a class, with classes counted from 1, and the classes."""
    kept = {str(name): members for name, members in groups.items() if members is not None}
    names = list(kept)
    class_of = np.full(N_CODES, np.nan, np.float32)
    for number, (name, members) in enumerate(kept.items(), start=1):
        for code in members if isinstance(members, Sequence) else [members]:
            if not isinstance(code, int) or not BACKGROUND < code < N_CODES:
                raise StargeoError(f"dataset.classes.{name} lists {code!r}: CDL codes are 1 to 255")
            if not np.isnan(class_of[code]):
                raise StargeoError(
                    f"CDL code {code} is in both {names[int(class_of[code]) - 1]} and {name}: "
                    "take it out of one in dataset.classes"
                )
            class_of[code] = number
    is_code = (codes.values > BACKGROUND) & (codes.values < N_CODES)
    palette = dict(zip(CROPS.names, CROPS.colours or [], strict=True))
    colours = [palette[name] for name in names] if set(names) <= palette.keys() else None
    classes = Classes(names, list(range(1, len(names) + 1)), colours)
    numbers = class_of[np.where(is_code, codes.values, BACKGROUND).astype(np.uint8)]
    return replace(codes, values=numbers).where(~np.isnan(numbers)), classes
