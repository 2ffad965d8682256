"""Bare pointers, and the counters by which threads share out work.

Pointers spare the kernels the bookkeeping of arrays, and one compilation serves any array.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types

from stargeo.training.kernels.simd import call, lanes

Integers = Any  # a pointer to integers
intrinsic: Any = extending.intrinsic  # numba's hints describe the typing function, not the call.

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
binding.add_symbol("stargeo_yield", ctypes.cast(_yield, ctypes.c_void_p).value)


def _plain(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(builder, *values)


def _pointer_to(kind: types.Type) -> Any:
    """Make the function that reads an address, or another pointer, as a pointer to `kind`."""

    @intrinsic
    def convert(typing: Any, source: types.Type) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            cast = builder.inttoptr if isinstance(source, types.Integer) else builder.bitcast
            return cast(values[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(source), lower

    return convert


as_rows = _pointer_to(lanes)
as_floats = _pointer_to(types.float32)
as_doubles = _pointer_to(types.float64)
as_int32s = _pointer_to(types.int32)
as_int64s = _pointer_to(types.int64)


@intrinsic
def at(typing: Any, pointer: types.CPointer, offset: types.Integer) -> Any:
    """The pointer to pointer[offset]."""
    return pointer(pointer, types.int64), _plain(lambda builder, p, i: builder.gep(p, [i]))


@intrinsic
def prefetch(typing: Any, pointer: types.CPointer) -> Any:
    """Start to load a cache line."""

    def emit(builder: ir.IRBuilder, address: ir.Value) -> None:
        read, keep, data = map(ir.IntType(32), (0, 3, 1))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.void(pointer), _plain(emit)


@intrinsic
def peek(typing: Any, counter: types.CPointer) -> Any:
    """Read a counter, and see all that was written before it last changed."""
    return types.int64(counter), _plain(lambda builder, p: builder.load_atomic(p, "acquire", 8))


@intrinsic
def increment(typing: Any, counter: types.CPointer) -> Any:
    """Add one to a counter."""

    def emit(builder: ir.IRBuilder, address: ir.Value) -> None:
        builder.atomic_rmw("add", address, ir.IntType(64)(1), "acq_rel")

    return types.void(counter), _plain(emit)


@intrinsic
def claim(typing: Any, counter: types.CPointer, expected: types.Integer) -> Any:
    """Add one to a counter if it still holds `expected`, and return whether it did."""

    def emit(builder: ir.IRBuilder, address: ir.Value, old: ir.Value) -> ir.Value:
        new = builder.add(old, old.type(1))
        return builder.extract_value(builder.cmpxchg(address, old, new, "acq_rel", "acquire"), 1)

    return types.boolean(counter, types.int64), _plain(emit)


@intrinsic
def give_way(typing: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""
    return types.int32(), _plain(lambda builder: call(builder, "stargeo_yield", ir.IntType(32)))
