"""Digests of all that a result depends on, so that work is reused only if nothing has changed."""

import ast
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache, lru_cache, partial
from importlib.machinery import PathFinder
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

import stargeo
from stargeo.config import Config
from stargeo.files import checksum, read_json
from stargeo.run_folder import is_finished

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
    """Identify a run by its config, the files that the config names, and the code."""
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


def sources_digest(section: Config) -> str:
    """Identify the files, folders and users' modules that part of a config names."""
    found: list[Any] = []
    for key, text in sorted(_texts(section)):
        path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path's own raises on ~nobody
        if key == "_target_":
            found.append(user_code_digest(text))
        elif os.path.isfile(path):  # noqa: PTH113 - Path's own raises on long text
            found.append(file_digest(path))
        elif text and key != "cache" and os.path.isdir(path):  # noqa: PTH112
            files = sorted(file for file in path.rglob("*") if file.is_file())
            found.append([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files])
    return digest(found)


@cache
def code_digest() -> str:
    """Identify this package, down to an edit of its source, and the libraries that do its sums."""
    sources = [file.read_bytes() for file in sorted(Path(stargeo.__path__[0]).rglob("*.py"))]
    return digest(stargeo.__version__, sources, [version(name) for name in LIBRARIES])


@cache  # As imports are: a process goes on running the source that it first read.
def user_code_digest(target: str) -> str:
    """Identify the module of a user's `_target_`, and the user's modules that it imports."""
    top = target.partition(".")[0]
    if top in ("stargeo", "__main__", ""):
        script = top == "__main__" and getattr(sys.modules[top], "__file__", None)
        if top == "__main__" and not script:  # A notebook's classes have no file.
            return os.urandom(16).hex()
        return digest(Path(script).read_bytes()) if script else ""
    try:
        spec = importlib.util.find_spec(top) or PathFinder.find_spec(top, [str(Path.cwd())])
    except ValueError:
        return os.urandom(16).hex()
    if spec is None:
        return ""  # The run itself says that it cannot be imported.
    home = Path(next(iter(spec.submodule_search_locations or [spec.origin or top])))
    files = set(home.rglob("*.py")) if home.is_dir() else {home}
    if home.parent.name not in ("site-packages", "dist-packages"):
        files = _with_neighbours(files, home.parent)
    return digest([file.read_bytes() for file in sorted(files) if file.is_file()])


def file_digest(path: Path) -> str:
    """Return a file's SHA-256, reading it again only if it has been touched."""
    status = path.stat()
    return _checksum(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _checksum(path: Path, *stamps: int) -> str:
    return checksum(path)


def _with_neighbours(files: set[Path], root: Path) -> set[Path]:
    """Add the modules and packages in `root` that the files import, however indirectly."""
    unread = [file for file in files if file.suffix == ".py"]
    while unread:
        try:
            nodes = list(ast.walk(ast.parse(unread.pop().read_bytes())))
        except SyntaxError:
            continue
        names = [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
        for top in {name.partition(".")[0] for name in names}:
            new = {*root.glob(f"{top}.py"), *root.glob(f"{top}/**/*.py")} - files
            files, unread = files | new, [*unread, *new]
    return files


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, str(name))
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from _texts(item, f"{key}[{place}]")
    elif isinstance(value, str):
        yield key, value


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
        yield from _pieces((name, user_code_digest(name)))
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _pieces((type(value), [getattr(value, f.name) for f in fields(value)]))
    else:
        raise Opaque(type(value).__name__)
