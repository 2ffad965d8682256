"""How the package compiles its inner loops and spreads them over cores."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba, cached on disk and free of the GIL. Use bare or with numba's options."""

    def decorate(function: Callable[..., Any]) -> Any:
        # numba notices edits to a function's own file only, so its callees' go into the name.
        function.__qualname__ += f"_{_fingerprint(Path(function.__code__.co_filename).parent)}"
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # Neither the install nor the home folder is writable.
            dispatcher._cache = _ForgivingCache(function)
        return dispatcher

    return decorate(function) if function else decorate


class _ForgivingCache(FunctionCache):
    """numba's disk cache, except that a full disk or a damaged entry costs only a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            found = super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None
        # numba lists an entry before writing it, so a kill can leave it naming other types' code.
        return found if found and found.signature.args == normalize_signature(sig)[0] else None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@cache
def _fingerprint(folder: Path) -> str:
    """Return a checksum of the files in a folder that may hold compiled code."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    relevant = (source for source in sources if re.search(rb"@compiled|numba|kernels", source))
    return f"{zlib.crc32(b''.join(relevant)):08x}"


def n_threads() -> int:
    """Return this job's share of the cores, which NUMBA_NUM_THREADS sets."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep linear algebra to one thread, as its sums would depend on their number."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over threads. Worth it for work that frees the GIL, as compiled code does."""
    with ThreadPoolExecutor(n_threads()) as pool:
        return list(pool.map(function, items))
