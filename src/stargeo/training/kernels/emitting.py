"""Helpers for the few kernels that are written as LLVM instructions, to control the registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stargeo.training.kernels.simd import HAS_AVX512, shuffle

REGISTER = ir.VectorType(ir.FloatType(), 16 if HAS_AVX512 else 8)
INDEX = ir.IntType(64)


def emitted(emit: Callable[..., None]) -> Any:
    """Make a function of one tuple of arguments from what emits its code."""

    @intrinsic
    def function(typing: Any, arguments: types.BaseTuple) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
            emit(builder, *cgutils.unpack_tuple(builder, values[0]))

        return types.void(arguments), lower

    return function


def item(b: ir.IRBuilder, pointer: ir.Value, *offsets: ir.Value) -> ir.Value:
    """Emit the address of pointer[sum(offsets)]."""
    for offset in offsets:
        pointer = b.gep(pointer, [offset])
    return pointer


def register_at(b: ir.IRBuilder, start: ir.Value, part: ir.Value) -> ir.Value:
    """Emit the address of the floats that fill register number `part`, counted from `start`."""
    return item(b, b.bitcast(start, REGISTER.as_pointer()), part)


def unzip(b: ir.IRBuilder, registers: list[ir.Value]) -> list[list[ir.Value]]:
    """Emit, for each pair of registers, their even elements and their odd ones."""
    return [
        [shuffle(b, left, right, list(range(i, 2 * REGISTER.count, 2))) for i in (0, 1)]
        for left, right in zip(registers[::2], registers[1::2], strict=True)
    ]
