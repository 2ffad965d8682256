"""Finding a border of one value that nothing declares to be no data."""

from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from stargeo.core.errors import StargeoError
from stargeo.core.names import fold
from stargeo.data.dataset import SceneData
from stargeo.data.raster.declared import check_genuine, is_vouched_for
from stargeo.data.scene import Scene

SIDE, PER_SIDE = 64, 5  # The scene is judged by 5 x 5 windows of 64 pixels, its corners among them.
LEAST_OF_RIM, LEAST_INSIDE, FEWEST_PIXELS = 0.05, 0.01, 8
TELLING_BANDS = 3  # This many bands agree in many pixels only where they were filled.
MEASURED = 20  # A band with no more distinct values may hold categories, which are flat by nature.


def refuse_fill_border(scene: Scene, genuine: Sequence[str] = (), key: str = "dataset.") -> None:
    """Refuse a scene in which one value fills the rim, whether or not labels lie there.

    `genuine` holds values and bands that the user vouches for. `key` starts the settings' names.
    """
    values, on_rim = _sample(scene)
    names, vouched = scene.band_names, [fold(entry) for entry in genuine]
    for step in range(scene.n_steps):
        # Each date has a footprint of its own, and so may each layer.
        fills = [(0, "every band", _fill_of(values[:, step], on_rim))]
        if fills[0][2] is None and len(names) > 1:
            fills = [
                (band, f"'{name}'", _fill_of(values[:, step, band, None], on_rim, is_layer=True))
                for band, name in enumerate(names)
            ]
        for band, where, fill in fills:
            if fill is None or fold(names[band]) in vouched:
                continue
            if not is_vouched_for(code := scene.as_stored(fill, step, band), genuine):
                date = f" of date {step + 1}" if scene.n_steps > 1 else ""
                raise StargeoError(
                    f"part of the imagery holds only {code:.10g} in {where}{date}, as a border "
                    f"without data does: set {key}nodata={code:.10g}, or add {names[band]} to "
                    f"{key}genuine if it was measured"
                )


def check_imagery(data: SceneData) -> None:
    """Refuse a border in the imagery of a data set, and entries of `genuine` that name nothing."""
    names = data.classes.names if data.classes else []
    check_genuine(data.genuine, [*data.bands, *names, data.target_name])
    # A 0 that was vouched for as a label says nothing of a border of 0.
    labels = np.array(data.classes.codes) if data.classes else data.target
    as_labels = {entry for entry in data.genuine if is_vouched_for(labels, [entry])}
    refuse_fill_border(data.scene, [entry for entry in data.genuine if entry not in as_labels])


def _sample(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Return (pixels, steps, bands) of some windows, and which pixels lie on the scene's rim."""
    grid = scene.grid
    height, width = min(SIDE, grid.height), min(SIDE, grid.width)
    tops, lefts = (
        np.linspace(0, whole - side, min(PER_SIDE, -(-whole // side)), dtype=int).tolist()
        for whole, side in ((grid.height, height), (grid.width, width))
    )
    windows = [Window(left, top, width, height) for top in tops for left in lefts]
    rows, cols = np.divmod(np.concatenate([grid.pixels_in(each) for each in windows]), grid.width)
    on_rim = np.isin(rows, (0, grid.height - 1)) | np.isin(cols, (0, grid.width - 1))
    kept = on_rim | ((rows + 2 * cols) % 5 == 0)  # A fifth of the rest is plenty.
    parts = zip(windows, np.split(kept, len(windows)), strict=True)
    return np.concatenate([scene.read(window)[part] for window, part in parts]), on_rim[kept]


def _fill_of(bands: np.ndarray, on_rim: np.ndarray, is_layer: bool = False) -> float | None:
    """Return the value that fills part of (pixels, bands), if there is one."""
    lowest, highest = np.fmin.reduce(bands, axis=1), np.fmax.reduce(bands, axis=1)
    level = np.where(lowest == highest, lowest, np.nan)
    is_telling = bands.shape[1] >= TELLING_BANDS
    fill = _commonest(level[on_rim], LEAST_OF_RIM)
    if fill is None and is_telling:
        # Holes and inner collars count too, but for bright clouds, which saturate every band.
        fill = _commonest(np.where(level <= 0, level, np.nan), LEAST_INSIDE)
    if fill is None:
        return None
    rest = bands[level != fill]
    rest = np.unique(rest[np.isfinite(rest)])
    if len(rest) <= (2 if is_telling else MEASURED):
        return None
    if is_layer:  # One layer may well be flat at an end of its range, as a slope of 0 is.
        return fill if np.abs(rest - fill).min() > np.ptp(rest) / 2 else None
    return fill if is_telling or fill == 0 or not rest[0] < fill < rest[-1] else None


def _commonest(values: np.ndarray, least_share: float) -> float | None:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_common = counts.max(initial=0) >= max(FEWEST_PIXELS, least_share * len(values))
    return float(distinct[counts.argmax()]) if is_common else None
