"""A run's folder is finished once it holds metrics.json, which is the last file to arrive."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from stargeo.errors import StargeoError
from stargeo.files import publish, read_json

MARKER = "metrics.json"


def is_finished(folder: Path) -> bool:
    """Return whether the folder holds a whole run."""
    return (folder / MARKER).is_file()


@contextmanager
def run_folder(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` only if the block succeeds."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise StargeoError(f"another run is writing to {folder}: choose another folder") from None
    scratch = folder / ".partial"
    try:
        if is_finished(folder) and not overwrite:
            raise StargeoError(
                f"{folder} holds a finished run: choose another folder, or add overwrite=true"
            )
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        yield scratch
        _make_way(folder, scratch, overwrite)
        publish(scratch, folder, last=MARKER)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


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
