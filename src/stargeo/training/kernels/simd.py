"""`Lanes`: a float32 for each sample of a tile, as a numba type that lives in vector registers."""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

Lanes = Any  # for annotations, as are the next two
Rows = Any  # a pointer to Lanes
Floats = Any  # a pointer to float32

_features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if _features is None else _features)
LANES = 64 if HAS_AVX512 else 16  # as many as let five sums and an operand stay in registers

VECTOR = ir.VectorType(ir.FloatType(), LANES)
BITS = ir.VectorType(ir.IntType(32), LANES)
FUSABLE = ("contract",)  # a * b + c may be one instruction, but nothing is reordered

# For functions that only kernels call: they need no Python wrapper, reference counts or cache.
_INNER: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
kernel: Any = numba.njit(error_model="numpy", **_INNER)
inlined: Any = numba.njit(error_model="numpy", forceinline=True, **_INNER)
# LLVM optimises a callee again for each caller. Inlining the upper levels in numba saves that time.
pasted: Any = numba.njit(inline="always")


class LanesType(types.Type):
    """The numba type of `Lanes`."""


lanes = LanesType("Lanes")


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, VECTOR)


def shuffle(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, picks: list[int]) -> ir.Value:
    """Emit the vector of elements `picks` of `left` and `right`, joined."""
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(picks))(picks))


def broadcast(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """Emit a float32 in every lane."""
    first = builder.insert_element(VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return shuffle(builder, first, first, [0] * LANES)


def _lowering(emit: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        operands = [
            value
            if kind == lanes
            else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return lower


def _define_operator(name: str, instruction: str) -> None:
    def typer(left: types.Type, right: types.Type) -> LanesType | None:
        return lanes if lanes in (left, right) else None

    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FUSABLE))
    functions: list[Any] = [getattr(operator, name), getattr(operator, f"i{name}")]
    for function in functions:
        declare: Any = type_callable(function)
        declare(lambda context: typer)
        for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
            lower_builtin(function, *kinds)(lower)


for _names in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define_operator(*_names)


def _lanewise(emit: Callable[..., ir.Value], result: types.Type = lanes) -> Any:
    """Make a function of Lanes, or of numbers that stand for them, from what emits its code."""

    def stub(*operands: Lanes) -> Lanes: ...

    arity = emit.__code__.co_argcount - 1
    typers = {1: lambda a: result, 2: lambda a, b: result, 3: lambda a, b, c: result}
    declare: Any = type_callable(stub)
    declare(lambda context: typers[arity])
    lower_builtin(stub, *[types.Any] * arity)(_lowering(emit))
    return stub


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    """Emit a call to one of LLVM's functions, or the C library's."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@_lanewise
def fill(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """A number in every lane."""
    return number


@_lanewise
def at_least(builder: ir.IRBuilder, x: ir.Value, floor: ir.Value) -> ir.Value:
    """max(x, floor). A NaN in x stays."""
    return builder.select(builder.fcmp_ordered("<", x, floor), floor, x)


@_lanewise
def at_most(builder: ir.IRBuilder, x: ir.Value, ceiling: ir.Value) -> ir.Value:
    """min(x, ceiling). A NaN in x stays."""
    return builder.select(builder.fcmp_ordered(">", x, ceiling), ceiling, x)


@_lanewise
def unless_equal(builder: ir.IRBuilder, x: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """0 where a == b, else x."""
    return builder.select(builder.fcmp_ordered("==", a, b), VECTOR(None), x)


@_lanewise
def if_equal(builder: ir.IRBuilder, x: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """x where a == b, else 0."""
    return builder.select(builder.fcmp_ordered("==", a, b), x, VECTOR(None))


@_lanewise
def sqrt(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return call(builder, f"llvm.sqrt.v{LANES}f32", VECTOR, x)


@_lanewise
def _low_bits_as_exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.bitcast(builder.shl(builder.bitcast(x, BITS), BITS([23] * LANES)), VECTOR)


@_lanewise
def _bits_as_number(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.sitofp(builder.bitcast(x, BITS), VECTOR)


def _add_up(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    while half := x.type.count // 2:
        low, high = (shuffle(builder, x, x, list(range(i, i + half))) for i in (0, half))
        x = builder.fadd(low, high)
    return builder.extract_element(x, ir.IntType(32)(0))


total = _lanewise(_add_up, types.float32)


@inlined
def exp(x: Lanes) -> Lanes:
    """e^x = 2^n e^r with |r| <= ln(2) / 2, to about 2e-7.

    It is cut off at e^-40 and e^40, so that products of results stay clear of slow subnormals.
    """
    x = at_most(at_least(x, -40.0), 40.0)
    rounder = 1.5 * 2.0**23 + 127  # Adding it leaves n + 127, the exponent of 2^n, in the low bits.
    rounded = x * 1.442695041 + rounder
    r = x - (rounded - rounder) * 0.6931471806
    series = 0.4999923 + r * (0.1666711 + r * (0.04189012 + r * 0.008312525))
    return (1.0 + r * (1.0 + r * series)) * _low_bits_as_exponent(rounded)


@inlined
def log(x: Lanes) -> Lanes:
    """A float's bits give its logarithm to 0.06, and two terms of 2 atanh(z) give the rest."""
    guess = (_bits_as_number(x) * 2.0**-23 - 127.0) * 0.6931471806
    near = exp(guess)
    z = (x - near) / (x + near)
    return guess + z * (2.0 + z * z * (2 / 3))


@inlined
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(x * -1.0))


@inlined
def tanh(x: Lanes) -> Lanes:
    return 2.0 * sigmoid(x + x) - 1.0


@kernel
def softmax(scores: Rows, shares: Rows, count: int) -> Lanes:
    """Write the softmax of `scores` to `shares`, and return log(sum(exp(scores)))."""
    largest = scores[0]
    for i in range(1, count):
        largest = at_least(scores[i], largest)
    whole = fill(0.0)
    for i in range(count):
        shares[i] = exp(scores[i] - largest)
        whole += shares[i]
    scale = 1.0 / whole
    for i in range(count):
        shares[i] *= scale
    return largest + log(whole)
