"""Which subfolder of a sweep each job has. A job is known by its config, not by its number."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from stargeo.config import Config
from stargeo.storage.fingerprints import settings_digest
from stargeo.storage.records import read_record
from stargeo.storage.run_folder import MARKER, SUPERSEDED

LONGEST_VALUE = 24
LONGEST_NAME = 120


class JobFolders:
    """Gives a job the folder that holds its earlier run, or else one named for its settings."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.given: dict[str, Path] = {}  # by the digest of a config
        self._earlier: dict[str, Path] = {}
        for marker in sorted(root.glob(f"*/{MARKER}")):
            with suppress(OSError, ValueError, KeyError):  # A damaged run is done again.
                config = read_record(marker.parent)["config"]
                self._earlier[settings_digest(config)] = marker.parent

    def assign(self, configs: Sequence[Config], names: Sequence[str]) -> list[Path]:
        """Return a folder for each config. Equal configs share one."""
        keys = [settings_digest(config) for config in configs]
        self.given |= {key: self._earlier.pop(key) for key in keys if key in self._earlier}
        taken = {SUPERSEDED, *(folder.name.casefold() for folder in self.given.values())}
        for key, name in zip(keys, names, strict=True):
            if key not in self.given:
                free = next(n for n in _numbered(name) if n.casefold() not in taken)
                taken.add(free.casefold())
                self.given[key] = self.root / free
        in_use = set(self.given.values())
        self._earlier = {key: path for key, path in self._earlier.items() if path not in in_use}
        return [self.given[key] for key in keys]

    def set_aside(self, folder: Path) -> None:
        """Move a finished run out of the way of its successor. Nothing is deleted."""
        shelf = self.root / SUPERSEDED
        shelf.mkdir(exist_ok=True)
        folder.rename(next(shelf / n for n in _numbered(folder.name) if not (shelf / n).exists()))


def job_name(varied: Sequence[str]) -> str:
    """Name a job by the overrides that vary, as in star_h_lstm_seed-1. It needs no quoting."""
    parts = []
    for override in varied:
        key, _, value = override.lstrip("+~").partition("=")
        value = re.sub("[,=]", "+", plain_name(value.rpartition("/")[2]))[:LONGEST_VALUE]
        is_choice = "." not in key and value[:1].isalpha()
        parts.append(value if is_choice else f"{key.rpartition('.')[2]}-{value}")
    return plain_name("_".join(parts))[:LONGEST_NAME] or "run"


def plain_name(text: str) -> str:
    """Return the text as the name of a folder that is neither hidden nor elsewhere."""
    return re.sub(r"[^\w.=,+-]+|^\.+", "", text)


def _numbered(name: str) -> Iterator[str]:
    return (f"{name}.{number}" if number > 1 else name for number in count(1))
