"""A list of raster files: whether it holds dates, layers or tiles, and in which order."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import DatasetReader
from rasterio.warp import transform_bounds

from stargeo.core.errors import StargeoError
from stargeo.core.names import fold, listed
from stargeo.data.raster.file_names import (
    dates_in,
    distinctive,
    lack_years,
    matching_order,
    order_of,
    short_names,
    without_dates,
)

LEAST_OVERLAP = 0.25  # of the smaller file; files that share less are tiles
SAME_PLACE = 0.9  # the overlap of files that are taken for dates without a date in their names
AS_A_STACK = "or stack them in the run's order, as with `gdalbuildvrt -separate stack.vrt FILES`"


def least_overlap(files: Sequence[DatasetReader]) -> float:
    """Return the least share that two of the files have in common, having refused tiles."""
    boxes = np.array([file.bounds for file in files])
    if len({str(file.crs) for file in files}) > 1:
        if not all(
            file.crs and (file.crs.is_geographic or file.crs.is_projected) for file in files
        ):
            return 1.0  # They are aligned pixel for pixel, or refused for their lack of a CRS.
        boxes = np.array([transform_bounds(file.crs, 4326, *file.bounds) for file in files])
        boxes[:, 2] += 360 * (boxes[:, 2] < boxes[:, 0])
        middles = boxes[:, ::2].mean(axis=1, keepdims=True)
        boxes[:, ::2] -= 360 * np.round((middles - middles[0]) / 360)
    boxes, owners = np.unique(boxes, axis=0, return_index=True)
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    sides = np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])
    areas = (high - low).prod(axis=1)
    shares = sides.clip(0).prod(axis=2) / np.minimum(areas, areas[:, None])
    if shares.min() < LEAST_OVERLAP:
        first, second = sorted(owners[list(divmod(shares.argmin(), len(boxes)))])
        raise StargeoError(
            f"{files[first].name} and {files[second].name} share {shares.min():.0%} of their area, "
            "so they are tiles, not dates or layers: join the tiles with `gdalbuildvrt mosaic.vrt "
            "TILES` or `rio merge TILES mosaic.tif`, and give the mosaic"
        )
    return float(shares.min())


def check_series(paths: Sequence[Path], steps: int | None, are_alike: bool) -> None:
    """Refuse files that may not be dates unless `steps` is set, and dates that are out of order.

    `are_alike` says that the files cover one place and give several bands the same names.
    """
    names = short_names(paths)
    dates = dates_in(names)
    if steps is None and len(paths) > 1:
        # Numbers of their own, such as a time or an orbit, differ between the dates of a product.
        subjects = {re.sub(r"(?<![a-z\d])[rn]?\d+|[\W_]", "", n) for n in without_dates(names)}
        n_dates = len(set(dates)) if dates else len(paths)
        if n_dates < len(paths) or not (are_alike or (dates and len(subjects) == 1)):
            raise StargeoError(
                f"{listed(names, 3)} may be layers or dates: set dataset.steps=1 for layers of "
                f"one date, or dataset.steps={n_dates} for that many dates in time order"
            )
    if steps == 1 or not dates or dates == sorted(dates):
        return
    falls = sum(later < earlier for earlier, later in pairwise(dates))
    wraps = lack_years(names) and falls == 1 and dates[-1] < dates[0]
    if not (wraps and steps):
        in_order = [name for _, name in sorted(zip(dates, names, strict=True))]
        new_year = f", or set dataset.steps={len(paths)} if New Year lies between" if wraps else ""
        raise StargeoError(
            f"the dates in the names {listed(names, 3)} are out of order: list the files by date, "
            f"as {listed(in_order, 3)}{new_year}"
        )


def layer_names(paths: Sequence[Path], descriptions: Sequence[Sequence[str | None]]) -> list[str]:
    """Name the bands of one date's files by their own names, and else by their files'."""
    uses = [fold(name) for own in descriptions for name in own]
    names: list[str] = []
    for file, own in zip(distinctive(short_names(paths)), descriptions, strict=True):
        if all(name and uses.count(fold(name)) == 1 and not _is_stock(name) for name in own):
            names += map(str, own)
        elif len(own) == 1:
            names.append(file)
        else:
            names += [f"{file}_{name or number}" for number, name in enumerate(own, start=1)]
    return names


def _is_stock(description: str) -> bool:
    return bool(re.fullmatch(r"(band|layer)1?", fold(description)))


def training_files(dataset: Mapping[str, Any]) -> list[Path]:
    """Return the list of imagery in a run's `dataset` config, if it has one."""
    # Only the loaders of imagery have labels of their own. A table's `features` are columns.
    files = dataset.get("features") or dataset.get("path") if "labels" in dataset else None
    return [Path(str(file)) for file in files] if isinstance(files, list) else []


def training_order(paths: Sequence[Path], trained_on: Sequence[Path], n_steps: int) -> list[Path]:
    """Return new files in the order of those that trained a run, or else of their dates."""
    names, known = short_names(paths), short_names(trained_on) if trained_on else []
    dates = dates_in(names) if n_steps > 1 else None
    by_calendar = dates and not lack_years(names)
    order = order_of(known, names) if by_calendar else matching_order(known, names)
    if order:
        return [paths[index] for index in order]
    if dates and by_calendar:
        return [paths[index] for index in sorted(range(len(paths)), key=dates.__getitem__)]
    if dates:
        earlier = dates_in(known) if len(known) == len(names) and lack_years(known) else None
        if earlier and sorted(earlier) == sorted(dates) and len(set(dates)) == len(dates):
            return [paths[dates.index(date)] for date in earlier]
        moved = earlier and any(d in earlier and d != earlier[i] for i, d in enumerate(dates))
        if moved or dates != sorted(dates):
            raise StargeoError(
                f"{listed(names, 3)} are not in the order of the run's dates: list them by date, "
                f"or put each one's year in its name, {AS_A_STACK}"
            )
    elif len(set(names)) == len(known) == len(names):
        raise unmatched(names, known)
    return list(paths)


def unmatched(names: Sequence[str], wanted: Sequence[str]) -> StargeoError:
    """Return the refusal of files whose names are not those that a run knows."""
    return StargeoError(
        f"the input has {listed(names, 12)}, and the run needs {listed(wanted, 12)}: files are "
        f"matched by name, so name them alike, {AS_A_STACK}"
    )
