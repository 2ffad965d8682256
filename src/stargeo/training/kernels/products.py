"""The three matrix products of a layer, where nearly all of the time goes.

Each keeps a block of sums in registers while it runs down the shared dimension. The code for
every size of block is emitted by one Python loop, in which `b` is LLVM's builder.
"""

from collections.abc import Iterator
from itertools import product

from llvmlite import ir
from numba.core import cgutils

from stargeo.training.kernels.emitting import INDEX, REGISTER, emitted, item, register_at, unzip
from stargeo.training.kernels.simd import (
    FUSABLE,
    HAS_AVX512,
    LANES,
    VECTOR,
    Floats,
    Rows,
    broadcast,
    kernel,
    shuffle,
)

# Block sizes, largest first. The smaller ones take what is left over.
ROW_BLOCKS = (5, 2, 1)
OUTER_BLOCKS = ((5, 2, 1), (5, 2, 1)) if HAS_AVX512 else ((3, 1), (3, 1))


def _blocks(b: ir.IRBuilder, count: ir.Value, sizes: tuple[int, ...]) -> Iterator[list[ir.Value]]:
    """Emit loops that cover range(count) in blocks. Yield a block's indices inside each loop."""
    start = INDEX(0)
    for size in sizes:
        stop = b.sub(count, b.urem(b.sub(count, start), INDEX(size)))
        with cgutils.for_range_slice(b, start, stop, INDEX(size)) as (first, _):
            yield [b.add(first, INDEX(i)) for i in range(size)]
        start = stop


def _add_product(b: ir.IRBuilder, cell: ir.Value, left: ir.Value, right: ir.Value) -> None:
    b.store(b.fadd(b.load(cell), b.fmul(left, right, flags=FUSABLE), flags=FUSABLE), cell)


def _weighted_sums(
    b: ir.IRBuilder,
    starts: list[ir.Value],
    lines: list[ir.Value],
    stride: ir.Value,
    terms: ir.Value,
    count: ir.Value,
) -> list[ir.Value]:
    """Emit starts[i] + sum_k lines[i][k * stride] * terms[k] for each i."""
    sums = [cgutils.alloca_once_value(b, start) for start in starts]
    with cgutils.for_range(b, count) as loop:
        term = b.load(item(b, terms, loop.index))
        for line, cell in zip(lines, sums, strict=True):
            weight = b.load(item(b, line, b.mul(loop.index, stride)))
            _add_product(b, cell, broadcast(b, weight), term)
    return [b.load(cell) for cell in sums]


@emitted
def _affine(b: ir.IRBuilder, *arguments: ir.Value) -> None:
    weights, inputs, n_inputs, outputs, n_outputs, floor = arguments
    biases = item(b, weights, b.mul(n_inputs, n_outputs))
    floor = broadcast(b, floor)
    for rows in _blocks(b, n_outputs, ROW_BLOCKS):
        starts = [broadcast(b, b.load(item(b, biases, row))) for row in rows]
        lines = [item(b, weights, b.mul(row, n_inputs)) for row in rows]
        sums = _weighted_sums(b, starts, lines, INDEX(1), inputs, n_inputs)
        for row, value in zip(rows, sums, strict=True):
            value = b.select(b.fcmp_ordered("<", value, floor), floor, value)
            b.store(value, item(b, outputs, row))


@emitted
def _transposed(b: ir.IRBuilder, *arguments: ir.Value) -> None:
    weights, stride, deltas, n_deltas, results, n_results, inputs, floor = arguments
    floor = broadcast(b, floor)
    for rows in _blocks(b, n_results, ROW_BLOCKS):
        lines = [item(b, weights, row) for row in rows]
        sums = _weighted_sums(b, [VECTOR(None)] * len(rows), lines, stride, deltas, n_deltas)
        for row, value in zip(rows, sums, strict=True):
            was_cut = b.fcmp_ordered("==", b.load(item(b, inputs, row)), floor)
            b.store(b.select(was_cut, VECTOR(None), value), item(b, results, row))


def _totals(b: ir.IRBuilder, registers: list[ir.Value]) -> list[ir.Value]:
    """Emit the sum of each register, packed in order into as few registers as hold them."""
    for _ in range(REGISTER.count.bit_length() - 1):
        paired = registers + registers[-1:] * (len(registers) % 2)
        registers = [b.fadd(evens, odds) for evens, odds in unzip(b, paired)]
    return registers


@emitted
def _outer(b: ir.IRBuilder, *arguments: ir.Value) -> None:
    sums, deltas, n_deltas, delta_stride, inputs, n_inputs, input_stride, n_slabs = arguments

    def parts(pointer: ir.Value, rows: list[ir.Value], part: ir.Value) -> list[ir.Value]:
        return [b.load(register_at(b, item(b, pointer, row), part)) for row in rows]

    for rows in _blocks(b, n_deltas, OUTER_BLOCKS[0]):
        for columns in _blocks(b, n_inputs, OUTER_BLOCKS[1]):
            cells = [cgutils.alloca_once_value(b, REGISTER(None)) for _ in product(rows, columns)]
            with (
                cgutils.for_range(b, n_slabs) as slab,
                cgutils.for_range(b, INDEX(LANES // REGISTER.count)) as part,
            ):
                lefts = parts(item(b, deltas, b.mul(slab.index, delta_stride)), rows, part.index)
                rights = parts(
                    item(b, inputs, b.mul(slab.index, input_stride)), columns, part.index
                )
                for cell, pair in zip(cells, product(lefts, rights), strict=True):
                    _add_product(b, cell, *pair)
            packed = _totals(b, [b.load(cell) for cell in cells])
            for i, row in enumerate(rows):
                picks = list(range(i * len(columns), (i + 1) * len(columns)))
                addend = shuffle(b, packed[0], packed[-1], picks)
                line = item(b, sums, b.mul(row, n_inputs), columns[0])
                line = b.bitcast(line, addend.type.as_pointer())
                b.store(b.fadd(b.load(line, align=4), addend), line, align=4)


@kernel
def affine(
    weights: Floats, inputs: Rows, n_inputs: int, outputs: Rows, n_outputs: int, floor: float
) -> None:
    """outputs = max(W inputs + b, floor). `weights` holds W, row by row, and then b."""
    _affine((weights, inputs, n_inputs, outputs, n_outputs, floor))


@kernel
def transposed(
    weights: Floats,
    stride: int,
    deltas: Rows,
    n_deltas: int,
    results: Rows,
    n_results: int,
    inputs: Rows,
    floor: float,
) -> None:
    """results = W' deltas, or 0 where `inputs` equal `floor`. W's rows are `stride` apart."""
    _transposed((weights, stride, deltas, n_deltas, results, n_results, inputs, floor))


@kernel
def add_outer(
    sums: Floats,
    deltas: Rows,
    n_deltas: int,
    delta_stride: int,
    inputs: Rows,
    n_inputs: int,
    input_stride: int,
    n_slabs: int,
) -> None:
    """sums[i, j] += deltas[i] * inputs[j], summed over lanes and over slabs a stride apart."""
    _outer((sums, deltas, n_deltas, delta_stride, inputs, n_inputs, input_stride, n_slabs))
