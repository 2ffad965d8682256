"""Arrays that are built once and shared by later runs, and by runs going on side by side."""

import hashlib
import json
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from stargeo.core.errors import StargeoError
from stargeo.core.files import atomic


def fingerprint(value: Any) -> str:
    """Return a short name that changes whenever the value does."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


def file_stamp(path: Path) -> tuple[str, int, int, int]:
    """Return what shows that a file has changed, even if a copy kept its size and date."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


class BlockCache:
    """ROOT/<settings>/<block>/<inputs>.npy. With no root, the files last as long as this does."""

    def __init__(self, root: Path | None, settings: Any) -> None:
        if root is None:
            root = Path(tempfile.mkdtemp(prefix="stargeo-composites-"))
            weakref.finalize(self, shutil.rmtree, root, ignore_errors=True)
        self.folder = root / fingerprint(settings)

    def get(self, block: str, inputs: Any, build: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the block, mapped from disk. It is built if it is missing, stale or cut short."""
        path = self.folder / block / f"{fingerprint(inputs)}.npy"
        if (array := _mapped(path)) is not None:
            return array
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / f"{block}.lock"):  # The system frees it if we are killed.
                if _mapped(path) is None:  # Another run may have built it while we waited.
                    # What is there is from older inputs, or from a run that was killed.
                    shutil.rmtree(path.parent, ignore_errors=True)
                    with atomic(path) as scratch:
                        np.save(scratch, build())
                        if _mapped(scratch) is None:  # numpy overlooks a failure of its last write.
                            raise OSError("the file was cut short")
                return np.load(path, mmap_mode="r")
        except OSError as error:
            raise StargeoError(
                f"composites cannot be written to {self.folder.parent} "
                f"({error.strerror or error}): free some space, or set dataset.cache"
            ) from None


def _mapped(path: Path) -> np.ndarray | None:
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return None
