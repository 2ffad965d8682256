"""Writing files so that a crash neither loses the old ones nor leaves half of the new.

New files are written in a hidden scratch folder. Once all are on disk, a plan for moving them out
is written there too. A writer killed before that has changed nothing. If it is killed afterwards,
whoever comes next carries out the rest of the plan.
"""

import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

PLAN = ".plan"
# What GDAL and SQLite keep beside a file, and would apply to its successor.
SIDECARS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm")


@contextmanager
def atomic(path: Path, obsolete: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch path of the same name. What is written there becomes `path` on success.

    Files written beside it arrive first, and the `obsolete` names beside `path` go.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_of(path) as scratch:
        scratch.mkdir()
        yield scratch / path.name
        publish(scratch, path.parent, path.name, obsolete)


def recover(path: Path) -> None:
    """Finish an `atomic` write to `path` that was killed while its files were moving."""
    if (path.with_name(f".partial-{_tag(path)}") / PLAN).exists():
        with _scratch_of(path):
            pass


@contextmanager
def scratch_folder(scratch: Path, lock: Path, wait: bool) -> Iterator[Path]:
    """Hold `lock`, or raise `filelock.Timeout`. Before and after, clear `scratch` away."""
    with FileLock(lock, timeout=-1 if wait else 0):  # The system frees it if we are killed.
        try:
            _clear(scratch)
            yield scratch
        finally:
            _clear(scratch)
            with suppress(OSError):
                lock.unlink()


def publish(scratch: Path, folder: Path, last: str, obsolete: Iterable[str] = ()) -> None:
    """Move all that `scratch` holds into `folder`, ending with the entry that marks it whole."""
    for file in scratch.rglob("*"):
        if file.is_file():
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
    new = {entry.name for entry in scratch.iterdir()} - {PLAN}
    touched = new | set(obsolete)
    gone = sorted({name + ending for name in touched for ending in ("", *SIDECARS)} - new)
    # The old marker must not vouch for a mixture of old files and new.
    write_json({"last": last, "remove": [last] * (len(touched) > 1) + gone}, scratch / PLAN)
    _follow_plan(scratch, folder)


def checksum(path: Path) -> str:
    """Return the file's SHA-256."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_json(value: Any, path: Path) -> None:
    """Write strict JSON, for people to read too."""
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """Read what `write_json` wrote."""
    return json.loads(path.read_text(encoding="utf-8"))


def _tag(path: Path) -> str:
    """Stand for the file's name, which may be too long to add to."""
    return f"{zlib.crc32(os.fsencode(path.name)):08x}"


def _scratch_of(path: Path) -> AbstractContextManager[Path]:
    scratch, lock = (path.with_name(f".{kind}-{_tag(path)}") for kind in ("partial", "lock"))
    return scratch_folder(scratch, lock, wait=True)


def _clear(scratch: Path) -> None:
    if not scratch.is_symlink():  # In a folder from someone else, it could lead anywhere.
        _follow_plan(scratch, scratch.parent)
        shutil.rmtree(scratch, ignore_errors=True)


def _follow_plan(scratch: Path, folder: Path) -> None:
    """Do what is left of the plan, if there is a whole one. It is safe to stop and start again."""
    try:
        plan = read_json(scratch / PLAN)
    except (OSError, ValueError):
        return
    if (scratch / plan["last"]).exists():
        for old in (folder / Path(name).name for name in plan["remove"]):
            if os.path.isfile(old):  # noqa: PTH113 - Path's own raises on a long name
                old.unlink()
        for new in sorted(scratch.iterdir(), key=lambda entry: entry.name == plan["last"]):
            if new.name != PLAN:
                if new.is_dir():
                    shutil.rmtree(folder / new.name, ignore_errors=True)
                new.replace(folder / new.name)
    (scratch / PLAN).unlink()
