"""Where `star-predict` writes, and what it may replace there."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

from stargeo.core.errors import StargeoError
from stargeo.core.files import atomic, recover
from stargeo.formats.pixel_grid import PixelGrid
from stargeo.inference.answer import CONFIDENCE, PROBABILITIES
from stargeo.inference.fitted import FittedModel
from stargeo.inference.mapping import MapWriter
from stargeo.methods.prediction import MAIN, STANDARD_LAYERS

# Rasters that any map may have beside it. It lists its others in a tag, so that they go with it.
USUAL_LAYERS = (CONFIDENCE, PROBABILITIES, *STANDARD_LAYERS.values())
USUAL_RASTERS = {layer.raster or MAIN for layer in USUAL_LAYERS} - {MAIN}
OTHER_RASTERS_TAG = "other_rasters"


@dataclass(frozen=True)
class Destination:
    """A CSV file or a map. No input is ever replaced, and other files only with `overwrite`."""

    path: Path
    inputs: list[Path]
    overwrite: bool

    @classmethod
    def checked(
        cls, output: str | Path | None, is_scene: bool, inputs: list[Path], overwrite: bool
    ) -> "Destination | None":
        """Refuse an output that cannot be written, before any work is done. A table needs none."""
        if output is None and not is_scene:
            return None
        path = None if output is None else Path(output).expanduser()
        suffixes = (".tif", ".tiff") if is_scene else (".csv",)
        if path is None or path.suffix.lower() not in suffixes:
            raise StargeoError(f"output must name a {suffixes[0]} file for this input, not {path}")
        recover(path)
        destination = cls(path, inputs, overwrite)
        destination._require_free(path)
        for file in destination._companions() if is_scene else []:
            destination._require_free(file)
        return destination

    @contextmanager
    def map_writer(self, grid: PixelGrid, model: FittedModel) -> Iterator[MapWriter]:
        """Yield a writer whose rasters replace the earlier map's, if the block succeeds."""

        def path_of(raster: str) -> Path:
            self._require_free(_raster_path(self.path, raster))
            return _raster_path(scratch, raster)

        with (
            atomic(self.path, obsolete=[file.name for file in self._companions()]) as scratch,
            MapWriter(grid, model, path_of) as writer,
        ):
            yield writer
            if others := sorted(writer.files.keys() - USUAL_RASTERS - {MAIN}):
                writer.files[MAIN].update_tags(**{OTHER_RASTERS_TAG: " ".join(others)})

    def _companions(self) -> list[Path]:
        """Return the files that would belong to an earlier map at this path."""
        rasters = set(USUAL_RASTERS)
        if self.path.is_file():
            with (
                suppress(RasterioIOError),
                warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
                rasterio.open(self.path, driver="GTiff") as earlier,
            ):
                listed = earlier.tags().get(OTHER_RASTERS_TAG, "").split()
                rasters |= {Path(raster).name for raster in listed}
        return [_raster_path(self.path, raster) for raster in sorted(rasters)]

    def _require_free(self, file: Path) -> None:
        if not file.exists():
            return
        if any(source.exists() and file.samefile(source) for source in self.inputs):
            raise StargeoError(f"{file} is an input: choose another output")
        if file.is_dir():
            raise StargeoError(f"{file} is a folder: choose another output")
        if not self.overwrite:
            raise StargeoError(f"{file} exists: choose another output, or add overwrite=true")


def _raster_path(path: Path, raster: str) -> Path:
    return path if raster == MAIN else path.with_stem(f"{path.stem}_{raster}")
