"""The three inner loops of tile coding, as vector instructions.

numba leaves loops this short scalar, which makes learning several times slower. Each sum keeps a
fixed order, so results are the same on every processor. All arrays must be C-contiguous.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILINGS_AT_ONCE, ACTIONS_AT_ONCE = 16, 4
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class _Code:
    """Writes LLVM instructions over a call's arguments, for vectors of one length."""

    def __init__(
        self, context: Any, builder: Any, signature: Any, values: Any, length: int
    ) -> None:
        self.builder, self.length = builder, length
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def scalar(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array.data, [index]))

    def _place(self, array: Any, index: Any, kind: Any) -> Any:
        vector = ir.VectorType(kind, self.length)
        return self.builder.bitcast(self.builder.gep(array.data, [index]), vector.as_pointer())

    def load(self, array: Any, index: Any, kind: Any = _FLOAT) -> Any:
        return self.builder.load(self._place(array, index, kind), align=4)

    def store(self, vector: Any, array: Any, index: Any) -> None:
        self.builder.store(vector, self._place(array, index, vector.type.element), align=4)

    def spread(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, self.length), None)
        first = self.builder.insert_element(empty, scalar, _INT(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(_INT, self.length)(None))

    def zeros(self, kind: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, ir.VectorType(kind, self.length)(None))

    def start_of(self, rows: Any, tiling: Any, column: Any) -> Any:
        return self.builder.add(self.builder.zext(self.scalar(rows, tiling), column.type), column)


@intrinsic
def find_rows(_: Any, rows: Any, point: Any, lattice: Any, hashes: Any, table: Any) -> Any:
    """Hash the tile that `point` falls in, for each tiling k, to the start of a row of `table`.

    With cell[d] = floor(point[d] lattice[d, 0, k] + lattice[d, 1, k]), the row is
    (hashes[-1, k] + Σ cell[d] hashes[d, k]) >> 8 in 32-bit integers, modulo the table's length,
    which is a power of two. `rows[k]` is that row's flat index, as the other two loops take it.
    """

    def write(context: Any, b: Any, signature: Any, values: Any) -> None:
        code = _Code(context, b, signature, values, TILINGS_AT_ONCE)
        rows, point, lattice, hashes, table = code.arguments
        length, stride = (b.trunc(n, _INT) for n in cgutils.unpack_tuple(b, table.shape))
        tilings, total, size = rows.nitems, code.zeros(_INT), rows.nitems.type
        floats = ir.VectorType(_FLOAT, code.length)
        floor = cgutils.get_or_insert_function(
            b.module, ir.FunctionType(floats, [floats]), f"llvm.floor.v{code.length}f32"
        )
        with cgutils.for_range_slice(b, size(0), tilings, size(code.length)) as (first, _):
            b.store(code.load(hashes, b.add(b.mul(point.nitems, tilings), first), _INT), total)
            with cgutils.for_range(b, point.nitems) as dim:
                before = b.mul(dim.index, tilings)
                at = b.add(before, first)
                x = code.spread(code.scalar(point, dim.index))
                x = b.fmul(x, code.load(lattice, b.add(at, before)))
                x = b.fadd(x, code.load(lattice, b.add(b.add(at, before), tilings)))
                cell = b.fptosi(b.call(floor, [x]), ir.VectorType(_INT, code.length))
                b.store(b.add(b.load(total), b.mul(cell, code.load(hashes, at, _INT))), total)
            mixed = b.lshr(b.load(total), code.spread(_INT(8)))
            row = b.and_(mixed, code.spread(b.sub(length, _INT(1))))
            code.store(b.mul(row, code.spread(stride)), rows, first)

    return types.none(rows, point, lattice, hashes, table), write


@intrinsic
def sum_rows(_: Any, out: Any, table: Any, rows: Any) -> Any:
    """out[a] = Σ table[rows[k] + a]. The length of `out` is a multiple of four."""

    def write(context: Any, b: Any, signature: Any, values: Any) -> None:
        code = _Code(context, b, signature, values, ACTIONS_AT_ONCE)
        out, table, rows = code.arguments
        size, totals = out.nitems.type, [code.zeros(_FLOAT) for _ in range(4)]
        with cgutils.for_range_slice(b, size(0), out.nitems, size(code.length)) as (column, _):
            for total in totals:  # four running sums, so that no addition waits for the last
                b.store(ir.VectorType(_FLOAT, code.length)(None), total)
            with cgutils.for_range_slice(b, size(0), rows.nitems, size(4)) as (first, _):
                for k, total in enumerate(totals):
                    row = code.load(table, code.start_of(rows, b.add(first, size(k)), column))
                    b.store(b.fadd(b.load(total), row), total)
            sums = [b.load(total) for total in totals]
            code.store(b.fadd(b.fadd(*sums[:2]), b.fadd(*sums[2:])), out, column)

    return types.none(out, table, rows), write


@intrinsic
def add_to_rows(_: Any, table: Any, rows: Any, change: Any, rate: Any) -> Any:
    """table[rows[k] + a] += table[rows[k] + rate] change[a], for each k and a."""

    def write(context: Any, b: Any, signature: Any, values: Any) -> None:
        code = _Code(context, b, signature, values, ACTIONS_AT_ONCE)
        table, rows, change, rate = code.arguments
        size = rows.nitems.type
        with cgutils.for_range_slice(b, size(0), change.nitems, size(code.length)) as (column, _):
            whole = code.load(change, column)
            with cgutils.for_range_slice(b, size(0), rows.nitems, size(4)) as (first, _):
                for k in range(4):
                    tiling = b.add(first, size(k))
                    share = code.spread(code.scalar(table, code.start_of(rows, tiling, rate)))
                    at = code.start_of(rows, tiling, column)
                    code.store(b.fadd(code.load(table, at), b.fmul(share, whole)), table, at)

    return types.none(table, rows, change, types.int64), write
