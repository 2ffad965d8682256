"""The files that a config names, before any of them is loaded."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Any

from stargeo.config import Config
from stargeo.config.choices import file_of, read_choice
from stargeo.core.files import read_json
from stargeo.storage.own_code import is_own
from stargeo.storage.run_folder import (
    COMPARISON_FILES,
    COMPARISON_RECORD,
    ERROR_LOG,
    FAILED_JOB,
    SUPERSEDED,
)

# What runs and sweeps keep beside their results: scratch files, locks, stages and logs.
WORKING_FILES = re.compile(
    r"\.(partial|lock)(-\w+)?|\.stages|\.submitit|\.hydra|[0-9a-f]{32}|"
    + "|".join(map(re.escape, [SUPERSEDED, ERROR_LOG, FAILED_JOB, "optimization_results.yaml"]))
)


def named_paths(config: Config) -> Iterator[Path]:
    """Yield the existing files and folders that the config's keys for paths name."""
    for group, section in sorted(config.items()):
        if isinstance(section, dict):
            yield from _paths_in(group, section, file_of(group, section))
    dataset, transfer = config.get("dataset", {}), config.get("transfer", {})
    if changes := transfer.get("to"):
        with suppress(OSError):  # The run itself refuses a loader that does not exist.
            loader = changes.get("dataset")
            file = read_choice("dataset", str(loader)) if loader else file_of("dataset", dataset)
            start = file if loader else dataset
            yield from _paths_in("dataset", start | changes, file)
    # For imagery, a split's column may be a raster.
    column = config.get("split", {}).get("column")
    if column and "labels" in dataset and os.path.isfile(os.path.expanduser(column)):  # noqa: PTH111, PTH113
        yield Path(column).expanduser()


def files_in(folder: Path, but: list[Path]) -> list[Path]:
    """Return the files under a folder of inputs, less any that runs and sweeps put there."""
    found = []
    for home, folders, files in os.walk(folder):
        outputs = _outputs_in(Path(home))
        for names in (folders, files):
            names[:] = [n for n in names if n not in outputs and not WORKING_FILES.fullmatch(n)]
        folders[:] = [name for name in folders if Path(home, name).resolve() not in but]
        found += [Path(home, name) for name in files]
    return sorted(filter(Path.is_file, found))


def _paths_in(group: str, section: Config, file: Config) -> Iterator[Path]:
    rules = file.get("_allowed_", {})
    for key, value in sorted(section.items()):
        # Nothing says which keys of the user's own code are paths, so any of them may be.
        may_be = is_own(section.get("_target_", "")) and key != "_target_"
        if key == "cache" or not (may_be or "path" in rules.get(key, "").split()):
            continue
        for text in map(os.path.expanduser, _texts(value)):
            if os.path.exists(text):  # noqa: PTH110 - Path's own raises on long text
                yield Path(text, "model") if (group, key) == ("transfer", "run") else Path(text)
            elif key in rules and "root" not in rules:  # Under a root, patterns are relative to it.
                yield from map(Path, sorted(glob(text, recursive=True)))  # noqa: PTH207


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _outputs_in(folder: Path) -> set[str]:
    names = (
        {*COMPARISON_FILES, COMPARISON_RECORD} if (folder / COMPARISON_RECORD).exists() else set()
    )
    with suppress(OSError, ValueError, LookupError, TypeError):
        names |= set(read_json(folder / "run.json")["files"])
    return names
