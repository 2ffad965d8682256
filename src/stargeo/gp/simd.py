"""A numba type that holds one float64 for each of 16 independent problems.

An NNGP is a great many small Cholesky factorisations, each too small to vectorise. Written with
these values, the textbook loops solve 16 of them side by side, in the SIMD registers of any CPU.
Arrays that `load` and `store` use are C-contiguous, of shape (rows, LANES).
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its type hints miss that numba supplies the first argument

LANES = 16
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_FUSED = ("contract",)  # lets a product and a sum become one instruction


class Lanes(types.Type):
    """The type of the values."""


_lanes = Lanes("Float64Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _constant(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _row_pointer(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [row])


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, arguments)


@intrinsic
def load(_typing: Any, array: Any, row: Any) -> Any:
    """Return array[row]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, array, *args), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Set array[row]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row_pointer(context, builder, array, *args[:2]), align=8)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def spread(_typing: Any, number: Any) -> Any:
    """Return the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_constant(0.0), args[0], ir.IntType(32)(0))
        zeros = _constant(0, ir.VectorType(ir.IntType(32), LANES))
        return builder.shuffle_vector(first, first, zeros)

    return _lanes(types.float64), emit


@intrinsic
def sqrt(_typing: Any, value: Any) -> Any:
    """Return the square root."""
    return _lanes(_lanes), lambda context, builder, signature, args: _call(builder, "sqrt", *args)


@intrinsic
def decay(_typing: Any, value: Any) -> Any:
    """Return exp(-value) to 14 digits, for a value from 0. It stops falling at exp(-80)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # The stop keeps products of these clear of subnormal numbers, which are slow.
        too_far = builder.fcmp_ordered(">", args[0], _constant(80.0))
        capped = builder.select(too_far, _constant(80.0), args[0])
        # Split exp(-value) into 2^power exp(rest). Adding 1.5 * 2^52 rounds to a whole number,
        # and leaves that number in the low bits.
        rounder = _constant(1.5 * 2.0**52)
        rounded = builder.fadd(builder.fmul(capped, _constant(-1 / math.log(2))), rounder)
        power = builder.fsub(rounded, rounder)
        whole = builder.fmul(power, _constant(-math.log(2)), flags=_FUSED)
        rest = builder.fsub(whole, capped, flags=_FUSED)
        series = _constant(1 / math.factorial(11))
        for degree in range(10, -1, -1):
            series = _call(builder, "fmuladd", series, rest, _constant(1 / math.factorial(degree)))
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _constant(52, _INTEGERS))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)

    return _lanes(_lanes), emit


def _define(operators: list[Callable[..., Any]], instruction: str) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=_FUSED)

        return _lanes(_lanes, _lanes), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba matches it with the lambda
        if left == right == _lanes:
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol)(choose)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul, operator.imul], "fmul")
_define([operator.truediv], "fdiv")
