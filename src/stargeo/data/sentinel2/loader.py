"""`dataset=sentinel2_cdl`: Sentinel-2 imagery with CDL labels."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stargeo.data.dataset import SceneData
from stargeo.data.gdal_files import files_read
from stargeo.data.labels import check_size, label_scene
from stargeo.data.sentinel2.arrays import read_label_array
from stargeo.data.sentinel2.cache import fingerprint
from stargeo.data.sentinel2.cdl import cdl_files, group_codes, read_cdl, years_in
from stargeo.data.sentinel2.composite import CompositeScene
from stargeo.data.sentinel2.imagery import Imagery
from stargeo.errors import StargeoError

log = logging.getLogger(__name__)


def load_sentinel2_cdl(
    path: str | Sequence[str],
    labels: str,
    label_codes: str,
    classes: Mapping[str, Sequence[int] | int | None],
    cache: str | None,
    **imagery_keys: Any,
) -> SceneData:
    """Load the labelled pixels. The keys are those of configs/dataset/sentinel2_cdl.yaml."""
    paths = [Path(each).expanduser() for each in ([path] if isinstance(path, str) else path)]
    if not paths:
        raise StargeoError("dataset.path is an empty list: name a folder, products or stacks")
    imagery = Imagery(
        paths=paths, cache=Path(cache).expanduser() if cache else None, **imagery_keys
    )
    scene = imagery.scene()
    check_size(scene.grid, str(paths[0]))
    composite = scene if isinstance(scene, CompositeScene) else None
    year = composite.periods[0][0].year if composite else imagery.year

    label_files = cdl_files(Path(labels).expanduser(), year)
    if not label_files:
        sought = f"labels for {year}" if year else "labels"
        raise StargeoError(f"there are no {sought} at {labels}: {imagery.remedy('labels')}")
    if year and year not in (years_in(label_files[0].name) or {year}):
        log.warning("The imagery is from %d, but the labels are %s", year, label_files[0].name)
    is_array = label_files[0].suffix == ".npy"
    codes = (
        read_label_array(label_files[0], scene.grid)
        if is_array
        else read_cdl(label_files, scene.grid)
    )
    is_cdl = label_codes == "cdl" or (label_codes == "auto" and not is_array)
    grouped, named = group_codes(codes, classes) if is_cdl else (codes, None)
    ungrouped = len(codes) - len(grouped)
    if ungrouped and not len(grouped):
        raise StargeoError(
            f"no code of {label_files[0]} over the imagery is in dataset.classes: "
            "add its codes there, or set dataset.label_codes=own"
        )

    sources = [*label_files, *(_metadata_files(composite) if composite else paths)]
    data = label_scene(
        scene,
        grouped,
        name="Sentinel-2 with CDL" if is_cdl else paths[0].name,
        task="classification",
        classes=named,
        target_name="land cover",
        left_out={
            "no label": scene.grid.height * scene.grid.width - len(codes),
            "CDL code in no class": ungrouped,
        },
        labels_are_raster=True,
        files=[file for source in sources for file in files_read(source)],
        notes=_notes(composite) if composite else {},
    )
    if composite:  # Last, so that a fault in the labels shows before the long wait.
        _warn_of_empty_periods(composite)
        composite.build()
    return data


def _metadata_files(scene: CompositeScene) -> list[Path]:
    """Return a small file that names each product, where there is one outside a zip."""
    files = [each.product.metadata_file for each in scene.acquisitions]
    return [file.path for file in files if file and not file.member]


def _notes(scene: CompositeScene) -> dict[str, str]:
    """Describe the products. They run to many gigabytes, so a fingerprint replaces checksums."""
    days = [each.product.day for each in scene.acquisitions]
    offsets = Counter(
        f"{min(each.radiometry.offsets.values()):g} by {each.radiometry.source}"
        for each in scene.acquisitions
    )
    return {
        "products": f"{len(days)}, from {days[0]} to {days[-1]}",
        "products' fingerprint (names, sizes, dates)": fingerprint(scene.stamps),
        "offsets": "; ".join(f"{count} x {how}" for how, count in offsets.items()),
        "steps": f"half-months from {scene.periods[0][0]} to {scene.periods[-1][1]}",
    }


def _warn_of_empty_periods(scene: CompositeScene) -> None:
    days = [each.product.day for each in scene.acquisitions]
    empty = [first for first, last in scene.periods if not any(first <= d <= last for d in days)]
    if empty:
        starts = ", ".join(f"{first:%m-%d}" for first in empty)
        log.warning("No product in the half-months from %s: they are filled from others", starts)
