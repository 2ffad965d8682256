"""`dataset=sentinel2_cdl`: Sentinel-2 imagery with CDL labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stargeo.core.errors import Fact, StargeoError
from stargeo.data.dataset import SceneData
from stargeo.data.raster.declared import as_list, is_vouched_for, label_blanks
from stargeo.data.raster.fill_border import check_imagery
from stargeo.data.raster.label_doubts import refuse_background
from stargeo.data.raster.labels import check_size, label_scene
from stargeo.data.sentinel2.arrays import read_label_array
from stargeo.data.sentinel2.cache import fingerprint
from stargeo.data.sentinel2.cdl import cdl_files, group_codes, read_cdl, years_in
from stargeo.data.sentinel2.composite import CompositeScene
from stargeo.data.sentinel2.imagery import Imagery
from stargeo.storage.gdal_files import files_read


def load_sentinel2_cdl(
    path: str | Sequence[str],
    labels: str,
    label_codes: str,
    classes: Mapping[str, Sequence[int] | int | None],
    cache: str | None,
    max_gap: int = 1,
    label_year: int | None = None,
    label_nodata: float | list[float] | None = None,
    genuine: Any = None,
    **imagery_keys: Any,
) -> SceneData:
    """Load the labelled pixels. The keys are those of configs/dataset/sentinel2_cdl.yaml."""
    paths = [Path(each).expanduser() for each in ([path] if isinstance(path, str) else path)]
    if not paths:
        raise StargeoError("dataset.path is an empty list: name a folder, products or stacks")
    imagery = Imagery(
        paths=paths, cache=Path(cache).expanduser() if cache else None, **imagery_keys
    )
    scene = imagery.scene(for_training=True)
    check_size(scene.grid, str(paths[0]))
    composite = scene if isinstance(scene, CompositeScene) else None
    years = (
        {composite.periods[0][0].year} if composite else years_in(" ".join(p.name for p in paths))
    )
    year = label_year or imagery.year or (min(years) if len(years) == 1 else None)

    label_files = cdl_files(Path(labels).expanduser(), year)
    if not label_files:
        sought = f"labels for {year}" if year else "labels"
        raise StargeoError(f"there are no {sought} at {labels}: {imagery.remedy('labels')}")
    if year and year not in (named_years := years_in(label_files[0].name) or {year}):
        raise StargeoError(
            f"{label_files[0]} is named after another year than {year}, and crops change: give "
            f"that year's labels, or set dataset.label_year={min(named_years)}"
        )
    is_array = label_files[0].suffix == ".npy"
    is_cdl = label_codes == "cdl" or (label_codes == "auto" and not is_array)
    vouched, n_pixels = (
        [str(entry) for entry in as_list(genuine)],
        scene.grid.height * scene.grid.width,
    )
    codes = (
        read_label_array(label_files[0], scene.grid)
        if is_array
        else read_cdl(label_files, scene.grid, not is_cdl and is_vouched_for(0, vouched))
    ).without(label_blanks(label_nodata))
    if not is_cdl:
        name, marks_gaps = str(label_files[0]), len(codes) < n_pixels
        refuse_background(codes, "classification", name, vouched, marks_gaps)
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
            "no label": n_pixels - len(codes),
            "CDL code in no class": ungrouped,
        },
        labels_are_raster=True,
        genuine=vouched,
        files=[file for source in sources for file in files_read(source)],
        notes=_notes(composite) if composite else {},
    )
    if composite:  # Last, so that a fault in the labels shows before the long wait.
        composite.check_gaps(composite.steps_with_products(), max_gap)
        composite.build()
        composite.check_gaps(seen := composite.steps_seen(), max_gap)
        periods = zip(composite.periods, seen, strict=True)
        if empty := [f"{first:%m-%d}" for (first, _), is_seen in periods if not is_seen]:
            data.notes["half-months filled from the others"] = f"from {', '.join(empty)}"
    else:
        check_imagery(data)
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
    notes = {
        "products": f"{len(days)}, from {days[0]} to {days[-1]}",
        "products' fingerprint (names, sizes, dates)": fingerprint(scene.stamps),
        "offsets": "; ".join(f"{count} x {how}" for how, count in offsets.items()),
        "steps": f"half-months from {scene.periods[0][0]} to {scene.periods[-1][1]}",
    }
    return {subject: Fact(text) for subject, text in notes.items()}
