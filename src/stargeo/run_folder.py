"""A run's folder is finished once it holds metrics.json, which is the last file to arrive."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from stargeo.errors import StargeoError
from stargeo.files import publish, read_json

MARKER = "metrics.json"
STAGES = ".stages"  # fitted stages: of a run until it is finished, and of a sweep for good
SUPERSEDED = "superseded"  # in a sweep: earlier runs whose config, inputs or code then changed
# What a sweep or a comparison writes, and the file which shows that they are ours.
COMPARISON_FILES = ("summary.csv", "summary.md", "summary.tex", "differences.csv", "report.html")
COMPARISON_RECORD = "comparison.json"


def is_finished(folder: Path) -> bool:
    """Return whether the folder holds a whole run."""
    return (folder / MARKER).is_file()


def new_folder(suffix: str = "") -> Path:
    """Name a folder under outputs/ that nothing else has, as configs/runner/default.yaml does."""
    return Path(datetime.now().strftime("outputs/%Y-%m-%d/%H-%M-%S-%f") + suffix)


@contextmanager
def provisional(folder: Path) -> Iterator[None]:
    """Make the folder, and afterwards remove what was made if it is empty, as after a refusal."""
    if folder.is_file():
        raise StargeoError(f"{folder} is a file: choose a folder for the results")
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for path in missing:
                path.rmdir()


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep every other run and sweep out of the folder."""
    with provisional(folder):
        lock = FileLock(folder / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise StargeoError(f"another run is writing to {folder}: choose another") from None
        try:
            yield
        finally:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()


@contextmanager
def run_folder(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` only if the block succeeds."""
    with claimed(folder):
        if is_finished(folder) and not overwrite:
            raise StargeoError(
                f"{folder} holds a finished run: choose another folder, or add overwrite=true"
            )
        scratch = folder / ".partial"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
            _make_way(folder, scratch, overwrite)
            publish(scratch, folder, last=MARKER)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def clear_comparison(folder: Path) -> None:
    """Remove an earlier table, which could pass for the coming one, and nobody else's files."""
    if is_finished(folder):
        raise StargeoError(f"{folder} holds a single run: choose another folder")
    for name in COMPARISON_FILES:
        if (folder / name).exists() and not (folder / COMPARISON_RECORD).exists():
            raise StargeoError(f"the table would replace {folder / name}: choose another folder")
    for name in (*COMPARISON_FILES, COMPARISON_RECORD):
        (folder / name).unlink(missing_ok=True)


def _make_way(folder: Path, scratch: Path, overwrite: bool) -> None:
    """Remove an earlier run's files, and refuse to replace any others."""
    record = folder / "run.json"
    earlier = read_json(record).get("files", []) if record.is_file() else []
    inputs = {Path(path).resolve() for path in read_json(scratch / "run.json")["inputs"]}
    for name in {entry.name for entry in scratch.iterdir()} | set(earlier):
        path = folder / name
        if path.resolve() in inputs or (path.exists() and name not in earlier and not overwrite):
            raise StargeoError(f"the run would replace {path}: choose another folder")
    (folder / MARKER).unlink(missing_ok=True)
    for entry in folder.iterdir():
        if entry.name in earlier and entry.is_file() and entry != record:
            entry.unlink()
    # It goes first, so that a later run knows these files for ours even if this one is killed.
    (scratch / "run.json").replace(record)
