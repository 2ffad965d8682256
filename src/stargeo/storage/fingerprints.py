"""Digests of all that a result depends on, so that work is reused only if nothing has changed."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

import stargeo
from stargeo.config import Config
from stargeo.core.files import checksum, read_json
from stargeo.storage.gdal_files import files_read
from stargeo.storage.inputs import files_in, named_paths
from stargeo.storage.own_code import is_own, own_code_digest, require_current
from stargeo.storage.run_folder import is_finished

LIBRARIES = ("torch", "numpy", "scipy", "numba", "pandas", "scikit-learn", "lightgbm", "rasterio")


class Opaque(Exception):
    """A value, such as a closure, whose content cannot be seen and so cannot be digested."""


def digest(*values: Any) -> str:
    """Return the SHA-256 of nested plain values, arrays, dataclasses and named functions."""
    total = hashlib.sha256()
    for piece in _pieces(values):
        total.update(piece)
    return total.hexdigest()


def settings_digest(config: Config) -> str:
    """Identify a config, whatever the order of its keys in each section."""
    sections = {k: sorted(v.items()) if isinstance(v, dict) else v for k, v in config.items()}
    return digest(sorted((sections | {"overwrite": None}).items()))


def run_fingerprint(config: Config) -> str:
    """Identify a run by its config, the files that the config names, and the code.

    A user's code that was edited after its import is refused, since the old code would run.
    """
    for target in own_targets(config).values():
        require_current(target)
    return digest(settings_digest(config), sources_digest(config), code_digest())


def is_current(folder: Path, fingerprint: str) -> bool:
    """Return whether the folder holds this very run, whole, and its inputs are as they were."""
    if not is_finished(folder):
        return False
    try:
        record = read_json(folder / "run.json")
        return (
            record["fingerprint"] == fingerprint
            and all((folder / name).exists() for name in record["files"])
            and all(file_digest(Path(path)) == known for path, known in record["inputs"].items())
        )
    except (OSError, ValueError, KeyError):
        return False


def sources_digest(config: Config) -> str:
    """Identify the files, folders and users' code that some sections of a config name."""
    found: list[Any] = [own_code_digest(target) for target in own_targets(config).values()]
    cache = config.get("dataset", {}).get("cache")
    for path in named_paths(config):
        files = [path]
        if path.is_dir():  # A folder of products is too large to read, so sizes and dates serve.
            files = files_in(path, but=[Path(cache).expanduser().resolve()] if cache else [])
            found.append([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files])
            files = [file for file in files if file.suffix.lower() == ".vrt"]
        found.append([(part.name, file_digest(part)) for f in files for part in files_read(f)])
    return digest(found)


def own_targets(config: Config) -> dict[str, str]:
    """Return the `_target_` of each section whose code is the user's."""
    named = {k: v.get("_target_", "") for k, v in sorted(config.items()) if isinstance(v, dict)}
    return {section: target for section, target in named.items() if is_own(target)}


@cache
def code_digest() -> str:
    """Identify this package, down to an edit of its source, and its numerical libraries."""
    sources = [file.read_bytes() for file in sorted(Path(stargeo.__path__[0]).rglob("*.py"))]
    return digest(stargeo.__version__, sources, [version(name) for name in LIBRARIES])


def file_digest(path: Path) -> str:
    """Return a file's SHA-256, reading it again only if it has been modified."""
    status = path.stat()
    return _checksum(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _checksum(path: Path, *stamps: int) -> str:
    return checksum(path)


def _pieces(value: Any) -> Iterator[Any]:
    """Spell a value as bytes, with types and lengths, so that no two values are spelt alike."""
    if value is None or isinstance(value, bool | int | float | str | np.generic):
        yield f"{value!r};".encode()
    elif isinstance(value, bytes):
        yield from (f"bytes {len(value)}:".encode(), value)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield from (f"{value.dtype}{value.shape}:".encode(), np.ascontiguousarray(value).data)
    elif isinstance(value, list | tuple):
        yield f"list {len(value)}:".encode()
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, dict):
        yield from _pieces(("dict", list(value.items())))
    elif isinstance(value, partial):
        yield from _pieces(("partial", value.func, value.args, value.keywords))
    elif isinstance(value, type | FunctionType) and "<" not in value.__qualname__:
        name = f"{value.__module__}.{value.__qualname__}"
        yield from _pieces((name, own_code_digest(name)))
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _pieces((type(value), [getattr(value, f.name) for f in fields(value)]))
    else:
        raise Opaque(type(value).__name__)
