"""Identifying a user's model, method or loader: its source, and what this process would run.

The two can differ. A notebook has no source file, a module may be edited after its import, and a
constant may be set from outside. So a digest covers both.
"""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from stargeo.core import targets
from stargeo.core.errors import StargeoError

# A notebook cannot be read in full, so its results are never reused by another process.
_THIS_PROCESS = os.urandom(16).hex()
# What Python adds to a class, and which says nothing of what it computes.
_BOOKKEEPING = (
    "__dict__",
    "__annotations__",
    "__weakref__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
)
# Each module's source when it was first seen. A reload gives the module a new spec.
_imported: dict[Path, tuple[ModuleSpec, str]] = {}


def is_own(target: str) -> bool:
    """Return whether a `_target_` is from outside stargeo."""
    return target.partition(".")[0] not in ("stargeo", "")


def own_code_digest(target: str) -> str:
    """Identify all that the user's `_target_` would run. Comments and layout do not count."""
    if not (code := _read(target)):
        return ""
    return _hashed([code.source(), *code.pieces])


def own_source_digest(target: str) -> str:
    """Identify the source alone, which unlike a module's variables stays the same in a sweep."""
    if not (code := _read(target)):
        return ""
    return code.source() if code.has_file else _hashed(code.pieces)


def require_current(target: str) -> None:
    """Refuse to go on with code that has been edited since Python imported it."""
    if not (code := _read(target)):
        return
    files = code.files()
    for module in list(sys.modules.values()):
        if (path := _own_file(module)) in files and path and _is_outdated(module, path, code):
            raise StargeoError(
                f"{path} has changed since Python imported it, so {target} would run the old "
                "code: reload it and the modules that import it (importlib.reload), or start again"
            )


class _Code:
    """Everything of the user's that a class or function refers to, however indirectly."""

    def __init__(self, module: ModuleType, start: Any) -> None:
        self.module, self.has_file = module, Path(vars(module).get("__file__") or "").is_file()
        self.pieces: list[str] = []
        self.functions: list[FunctionType] = []
        self.modules = [module]
        # Kept alive, so that no other object can take one's id.
        seen: dict[int, tuple[int, Any]] = {}
        unread = [start]
        while unread:
            value = unread.pop()
            if value is None or type(value) in (bool, int, float, complex, str):
                self.pieces.append(repr(value))
            elif id(value) in seen:
                self.pieces.append(f"as {seen[id(value)][0]}")
            else:
                if not isinstance(value, tuple | bytes | frozenset):  # Equal ones may share an id.
                    seen[id(value)] = len(seen), value
                parts = self._parts(value)
                self.pieces.append(f"{type(value).__qualname__} of {len(parts)}")
                unread += parts

    def files(self) -> set[Path]:
        """Return the source files of the modules reached, and of their neighbours."""
        files: set[Path] = set()
        for module in set(self.modules):
            if path := _own_file(module):
                top = sys.modules.get(module.__name__.partition(".")[0])
                home = Path(next(iter(getattr(top, "__path__", [path]))))
                files |= _with_neighbours({path, *home.rglob("*.py")}, home.parent)
        return files

    def source(self) -> str:
        """Identify those files, or the installed package."""
        own = sorted(_parsed(file.read_bytes())[0] for file in self.files())
        if not self.has_file:
            return _hashed([_THIS_PROCESS, *own])
        top = self.module.__name__.partition(".")[0]
        return _hashed(own) if _own_file(self.module) else _installed_digest(top)

    def _parts(self, value: Any) -> list[Any]:
        """Return what a value is made of. A library's classes and functions are only names."""
        if isinstance(value, ModuleType):
            self.modules.append(value)
            return [value.__name__]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            if not self._note_home(value.__module__):
                return [value.__module__, value.__qualname__]
            members = [item for item in vars(value).items() if item[0] not in _BOOKKEEPING]
            return [value.__bases__, *members]
        return _contents(value)

    def _function_parts(self, function: FunctionType) -> list[Any]:
        cells = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The closure's cell is empty.
                cells.append(cell.cell_contents)
        if not self._note_home(function.__globals__.get("__name__", "")):
            # A library's decorator may wrap a function of the user's.
            wrapped = [cell for cell in cells if isinstance(cell, FunctionType)]
            return [function.__module__, function.__qualname__, *wrapped]
        self.functions.append(function)
        names = sorted({name for code in _nested(function.__code__) for name in code.co_names})
        if not self.has_file:  # No source shows what a notebook's function imports as it runs.
            self.modules += [sys.modules[name] for name in names if name in sys.modules]
        used, spaces = [], [function.__globals__]
        for space in spaces:  # Modules are appended, to resolve names like helpers.WIDTH.
            for name in (name for name in names if name in space):
                used.append((name, value := space[name]))
                if _own_file(value) and all(vars(value) is not known for known in spaces):
                    spaces.append(vars(value))
        defaults = function.__defaults__, function.__kwdefaults__
        return [_instructions(function.__code__), *defaults, *cells, *used]

    def _note_home(self, name: str) -> bool:
        """Return whether the named module is the user's, and if so count it as reached."""
        module = sys.modules.get(name)
        if module is None:
            return True
        # A module that was never imported, such as a notebook, has no spec.
        if not (name == "__main__" or _own_file(module) or (is_own(name) and not module.__spec__)):
            return False
        self.modules.append(module)
        return True


def _read(target: str) -> _Code | None:
    if not is_own(target):
        return None
    try:
        found = targets.locate(target)
    except StargeoError:
        return None  # The run itself says that it cannot be imported.
    return _Code(sys.modules[target.rpartition(".")[0]], found)


def _contents(value: Any) -> list[Any]:
    """Take apart a value that is not code, much as pickle would."""
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, bytes):
        return [hashlib.sha256(value).hexdigest()]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if hasattr(type(value), "__wrapped__") or type(value).__name__ == "_lru_cache_wrapper":
        return [value.__wrapped__]  # staticmethod, classmethod and functools.cache
    try:
        if type(value).__module__.startswith("torch") and hasattr(value, "numpy"):
            return [value.numpy(force=True)]
        recipe = value.__reduce_ex__(4)
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]
    except Exception:  # A lock or an open file cannot be pickled. Only its source counts.
        return []


def _own_file(module: Any) -> Path | None:
    """Return a module's source file, unless it is installed, or is Python's or ours."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    if not isinstance(file, str) or not file.endswith(".py") or not is_own(module.__name__):
        return None
    installed = "site-packages" in file or "dist-packages" in file
    return None if installed or file.startswith(_standard_library()) else Path(file)


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib") + os.sep


@cache  # An installed package does not change between two runs of one process.
def _installed_digest(package: str) -> str:
    module = sys.modules[package]
    files = [file for home in getattr(module, "__path__", []) for file in Path(home).rglob("*.py")]
    sources = (file.read_bytes() for file in sorted(files) or [Path(str(module.__file__))])
    return _hashed(hashlib.sha256(source).hexdigest() for source in sources)


def _is_outdated(module: ModuleType, path: Path, code: _Code) -> bool:
    # Other loaders, such as a test runner's, may rewrite what they import.
    if module.__name__ == "__main__" or type(module.__loader__) is not SourceFileLoader:
        return False
    source = path.read_bytes()
    now = _parsed(source)[0]
    if path not in _imported or _imported[path][0] is not module.__spec__:
        _imported[path] = module.__spec__, now  # type: ignore[assignment]
    if _imported[path][1] != now:
        return True
    # It may have been edited before we first saw it, or another module may hold its old classes.
    written = set(map(_instructions, _nested(compile(source, path, "exec", dont_inherit=True))))
    running = (each.__code__ for each in code.functions if each.__code__.co_filename == str(path))
    return not written.issuperset(map(_instructions, running))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> str:
    """Spell compiled code without its file and line numbers."""

    def spelt(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _instructions(constant)
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant

    constants = list(map(spelt, code.co_consts))
    return repr((code.co_qualname, code.co_code, constants, code.co_names, code.co_varnames))


def _with_neighbours(files: set[Path], root: Path) -> set[Path]:
    """Add the modules and packages in `root` that the files import, however indirectly."""
    files = set(filter(Path.is_file, files))
    unread = list(files)
    while unread:
        for top in _parsed(unread.pop().read_bytes())[1]:
            new = {*root.glob(f"{top}.py"), *root.glob(f"{top}/**/*.py")} - files
            files, unread = files | new, [*unread, *new]
    return files


@lru_cache(maxsize=4096)
def _parsed(source: bytes) -> tuple[str, set[str]]:
    """Return a digest of the source's syntax tree, and the packages that it imports."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return _hashed([repr(source)]), set()
    nodes = list(ast.walk(tree))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return _hashed([ast.dump(tree)]), {name.partition(".")[0] for name in names}


def _hashed(pieces: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(pieces).encode(errors="replace")).hexdigest()
