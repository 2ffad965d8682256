"""Turning rows of a table into tiles and back, a square of registers at a time."""

from collections.abc import Iterator

from llvmlite import ir
from numba.core import cgutils

from stargeo.training.kernels.emitting import INDEX, REGISTER, emitted, item, register_at, unzip
from stargeo.training.kernels.memory import Integers
from stargeo.training.kernels.simd import LANES, Floats, Rows, call, kernel, shuffle

SIDE = REGISTER.count
OVERHANG = SIDE  # rows past a tile's end that `gather` may overwrite and `scatter` may read
MASKED = f"v{SIDE}f32.p0"
ALIGNMENT = ir.IntType(32)(4)  # bytes, of a row of a table


def _turn(b: ir.IRBuilder, registers: list[ir.Value]) -> list[ir.Value]:
    """Emit the transpose of a square."""
    for _ in range(SIDE.bit_length() - 1):
        evens, odds = zip(*unzip(b, registers), strict=True)
        registers = [*evens, *odds]
    return registers


def _squares(
    b: ir.IRBuilder, tile: ir.Value, n_columns: ir.Value
) -> Iterator[tuple[list[ir.Value], ir.Value, list[ir.Value], ir.Value]]:
    """Emit loops over squares. Yield their lanes, first column, registers and real columns."""
    with (
        cgutils.for_range(b, INDEX(LANES // SIDE)) as part,
        cgutils.for_range_slice(b, INDEX(0), n_columns, INDEX(SIDE)) as (column, _),
    ):
        lanes = [b.add(b.mul(part.index, INDEX(SIDE)), INDEX(i)) for i in range(SIDE)]
        places = [register_at(b, item(b, tile, column, INDEX(i)), part.index) for i in range(SIDE)]
        counts = ir.VectorType(INDEX, SIDE)
        left = b.insert_element(counts(ir.Undefined), b.sub(n_columns, column), INDEX(0))
        is_real = b.icmp_signed("<", counts(list(range(SIDE))), shuffle(b, left, left, [0] * SIDE))
        yield lanes, column, places, is_real


@emitted
def _gather(b: ir.IRBuilder, *arguments: ir.Value) -> None:
    table, row_length, n_columns, picks, tile = arguments
    for lanes, column, places, is_real in _squares(b, tile, n_columns):
        offsets = [b.mul(b.load(item(b, picks, lane)), row_length) for lane in lanes]
        starts = [register_at(b, item(b, table, offset, column), INDEX(0)) for offset in offsets]
        rest = ALIGNMENT, is_real, REGISTER(None)
        rows = [call(b, f"llvm.masked.load.{MASKED}", REGISTER, start, *rest) for start in starts]
        for value, place in zip(_turn(b, rows), places, strict=True):
            b.store(value, place)


@emitted
def _scatter(b: ir.IRBuilder, *arguments: ir.Value) -> None:
    tile, n_columns, table, n_rows = arguments
    for lanes, column, places, is_real in _squares(b, tile, n_columns):
        for lane, value in zip(lanes, _turn(b, [b.load(place) for place in places]), strict=True):
            wanted = b.select(b.icmp_signed("<", lane, n_rows), is_real, is_real.type(None))
            start = register_at(b, item(b, table, b.mul(lane, n_columns), column), INDEX(0))
            call(b, f"llvm.masked.store.{MASKED}", ir.VoidType(), value, start, ALIGNMENT, wanted)


@kernel
def gather(table: Floats, row_length: int, n_columns: int, picks: Integers, tile: Rows) -> None:
    """Fill a tile from the rows `picks` of a table."""
    _gather((table, row_length, n_columns, picks, tile))


@kernel
def scatter(tile: Rows, n_columns: int, table: Floats, n_rows: int) -> None:
    """Write a tile's first `n_rows` samples as consecutive rows of a table."""
    _scatter((tile, n_columns, table, n_rows))
