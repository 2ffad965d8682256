"""Stand-ins for a kill and for a full disk, and a small finished run."""

import os
import resource
import shutil
from contextlib import contextmanager

import pytest
from rasters import two_crops, write_raster

import stargeo


@pytest.fixture
def killed_copies(tmp_path_factory):
    """Within the block, copy a folder before each change to it: what a kill there would leave."""

    @contextmanager
    def watch(folder):
        copies, home = [], tmp_path_factory.mktemp("killed")

        def copying(operation):
            def wrapper(*arguments, **options):
                copies.append(home / str(len(copies)))
                shutil.copytree(folder, copies[-1])
                return operation(*arguments, **options)

            return wrapper

        with pytest.MonkeyPatch.context() as patch:
            for name in ("fsync", "replace", "unlink", "rmdir"):
                patch.setattr(os, name, copying(getattr(os, name)))
            yield copies

    return watch


@pytest.fixture
def disk_of():
    """Within the block, writing fails once a file has reached the given size."""

    @contextmanager
    def limit(size):
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    return limit


@pytest.fixture(scope="session")
def scene_run(tmp_path_factory):
    """The overrides, folder and image of a finished STAR run on a scene. Tests change copies."""
    home = tmp_path_factory.mktemp("scene")
    bands, labels = two_crops(20, 270)
    image, truth = write_raster(home / "image.tif", bands), write_raster(home / "truth.tif", labels)
    words = ["dataset=raster", f"dataset.features={image}", f"dataset.labels={truth}"]
    words += ["training.epochs=2", "method=star_h", "method.max_depth=1"]
    return words, stargeo.run(*words, folder=home / "run").folder, image
