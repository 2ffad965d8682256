"""The one pass that predicts a scene, for a run's own map and for `star-predict`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from rasterio.windows import Window

from stargeo.core.samples import Samples
from stargeo.data.crs import reproject
from stargeo.data.passes import each_window
from stargeo.data.scene import Scene
from stargeo.formats.pixel_grid import PixelGrid
from stargeo.inference.answer import PROBABILITIES, Answer
from stargeo.inference.fitted import FittedModel
from stargeo.inference.laws import Shares
from stargeo.inference.mapping import Bands, as_bands, probability_bands
from stargeo.inference.screening import Screen
from stargeo.inference.verdicts import Tally, Verdict

Kept = TypeVar("Kept")


@dataclass
class PredictedWindow:
    """One window, while its pixels are in memory."""

    window: Window
    verdicts: np.ndarray  # of every pixel
    predicted: np.ndarray  # marks the pixels that `samples` and `answer` are for
    samples: Samples
    answer: Answer | None  # None if no pixel can be predicted
    bands: Bands


def predict_scene(
    model: FittedModel,
    screen: Screen,
    scene: Scene,
    write: Callable[[Window, Bands], object],
    keep: Callable[[PredictedWindow], Kept | None] = lambda part: None,
) -> tuple[Tally, list[Kept]]:
    """Hand each window's bands to `write`, in order. Return the tally, and what `keep` returned.

    `keep` sees each window before it is written, and may add bands. It runs on several threads.
    """

    def work(window: Window) -> tuple[Bands, Tally, Kept | None]:
        verdicts, samples, tally = _read_window(model, screen, scene, window)
        predicted = verdicts <= Verdict.FILLED
        answer = model.predict(samples) if len(samples) else None
        bands = as_bands(answer, predicted) if answer else {}
        if answer and isinstance(answer.law, Shares) and model.request.probability_bands:
            bands[PROBABILITIES] = probability_bands(answer.law, predicted)
        kept = keep(PredictedWindow(window, verdicts, predicted, samples, answer, bands))
        return bands, tally, kept

    total, all_kept = Tally(), []
    for window, (bands, tally, kept) in each_window(scene, work, "predicting"):
        write(window, bands)
        total.add(tally)
        if kept is not None:
            all_kept.append(kept)
    return total, all_kept


def _read_window(
    model: FittedModel, screen: Screen, scene: Scene, window: Window
) -> tuple[np.ndarray, Samples, Tally]:
    """Return each pixel's verdict, the samples of those that can be predicted, and the tally.

    The pass reads pixels nowhere else. Each feature is of one pixel alone, so it needs no halo.
    """
    image = scene.read_with_halo(window, halo=0)
    raw = image.reshape(-1, *image.shape[2:])
    coords = places_of(scene.grid.pixels_in(window), scene.grid, model)
    raw[np.isnan(coords[:, 0])] = np.nan  # These pixels lie outside the run's projection.
    verdicts, tally = screen.sift(raw)
    if not (predicted := verdicts <= Verdict.FILLED).all():
        raw, coords = raw[predicted], coords[predicted]
    features = model.preprocessor.transform(raw, in_place=True)
    return verdicts, model.with_features(features, coords), tally


def places_of(pixels: np.ndarray, grid: PixelGrid, model: FittedModel) -> np.ndarray:
    """Return the pixels' centres in the run's CRS."""
    coords = grid.centres(pixels)
    if grid.crs and (crs := model.schema.space.crs) and grid.crs.to_wkt() != crs:
        return reproject(coords, grid.crs.to_wkt(), crs)
    return coords
