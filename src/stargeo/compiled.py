"""How the package compiles its inner loops and spreads them over cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba, cached on disk and free of the GIL. Use bare or with numba's options."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # Neither the install nor the home folder is writable.
            return dispatcher
        return dispatcher

    return decorate(function) if function else decorate


def n_threads() -> int:
    """Return this job's share of the cores, which NUMBA_NUM_THREADS sets."""
    return numba.config.NUMBA_NUM_THREADS


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over threads. Worth it for work that frees the GIL, as compiled code does."""
    with ThreadPoolExecutor(n_threads()) as pool:
        return list(pool.map(function, items))
