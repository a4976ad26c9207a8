"""The three inner loops of tile coding, as vector instructions.

numba leaves loops this short scalar, which makes learning several times slower. Each sum keeps a
fixed order, so results are the same on every processor. All arrays must be C-contiguous.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

from pbrl_gym.jit.instructions import Typed
from pbrl_gym.jit.kernels import instruction
from pbrl_gym.jit.vector_code import FLOAT, INT, VectorCode

TILINGS_AT_ONCE, ACTIONS_AT_ONCE = 16, 4


def _find_rows(
    _: object,
    rows: types.Type,
    point: types.Type,
    lattice: types.Type,
    hashes: types.Type,
    table: types.Type,
) -> Typed:
    def write(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        code = VectorCode(context, b, signature, values, TILINGS_AT_ONCE)
        rows, point, lattice, hashes, table = code.arguments
        length, stride = (b.trunc(n, INT) for n in cgutils.unpack_tuple(b, table.shape))
        tilings, total, size = rows.nitems, code.zeros(INT), rows.nitems.type
        floats = ir.VectorType(FLOAT, code.length)
        floor = cgutils.get_or_insert_function(
            b.module, ir.FunctionType(floats, [floats]), f"llvm.floor.v{code.length}f32"
        )
        with cgutils.for_range_slice(b, size(0), tilings, size(code.length)) as (first, _):
            b.store(code.load(hashes, b.add(b.mul(point.nitems, tilings), first), INT), total)
            with cgutils.for_range(b, point.nitems) as dim:
                before = b.mul(dim.index, tilings)
                at = b.add(before, first)
                x = code.spread(code.scalar(point, dim.index))
                x = b.fmul(x, code.load(lattice, b.add(at, before)))
                x = b.fadd(x, code.load(lattice, b.add(b.add(at, before), tilings)))
                cell = b.fptosi(b.call(floor, [x]), ir.VectorType(INT, code.length))
                b.store(b.add(b.load(total), b.mul(cell, code.load(hashes, at, INT))), total)
            mixed = b.lshr(b.load(total), code.spread(INT(8)))
            row = b.and_(mixed, code.spread(b.sub(length, INT(1))))
            code.store(b.mul(row, code.spread(stride)), rows, first)

    return types.none(rows, point, lattice, hashes, table), write


def _sum_rows(_: object, out: types.Type, table: types.Type, rows: types.Type) -> Typed:
    def write(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        code = VectorCode(context, b, signature, values, ACTIONS_AT_ONCE)
        out, table, rows = code.arguments
        size, totals = out.nitems.type, [code.zeros(FLOAT) for _ in range(4)]
        with cgutils.for_range_slice(b, size(0), out.nitems, size(code.length)) as (column, _):
            for total in totals:  # four running sums, so that no addition waits for the last
                b.store(ir.VectorType(FLOAT, code.length)(None), total)
            with cgutils.for_range_slice(b, size(0), rows.nitems, size(4)) as (first, _):
                for k, total in enumerate(totals):
                    row = code.load(table, code.start_of(rows, b.add(first, size(k)), column))
                    b.store(b.fadd(b.load(total), row), total)
            sums = [b.load(total) for total in totals]
            code.store(b.fadd(b.fadd(*sums[:2]), b.fadd(*sums[2:])), out, column)

    return types.none(out, table, rows), write


def _add_to_rows(
    _: object,
    table: types.Type,
    rows: types.Type,
    change: types.Type,
    first_column: types.Type,
    rate: types.Type,
) -> Typed:
    def write(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        code = VectorCode(context, b, signature, values, ACTIONS_AT_ONCE)
        table, rows, change, first_column, rate = code.arguments
        size = rows.nitems.type
        with cgutils.for_range_slice(b, size(0), change.nitems, size(code.length)) as (column, _):
            whole = code.load(change, column)
            with cgutils.for_range_slice(b, size(0), rows.nitems, size(4)) as (first, _):
                for k in range(4):
                    tiling = b.add(first, size(k))
                    share = code.spread(code.scalar(table, code.start_of(rows, tiling, rate)))
                    at = code.start_of(rows, tiling, b.add(first_column, column))
                    code.store(b.fadd(code.load(table, at), b.fmul(share, whole)), table, at)

    return types.none(table, rows, change, types.int64, types.int64), write


@instruction(_find_rows)
def find_rows(
    rows: np.ndarray, point: np.ndarray, lattice: np.ndarray, hashes: np.ndarray, table: np.ndarray
) -> None:
    """For each tiling, the flat index of the row of `table` that `point`'s tile is hashed to.

    The table's length is a power of two.
    """
    cells = np.floor(point[:, None] * lattice[:, 0] + lattice[:, 1]).astype(np.int64)
    mixed = (hashes[-1] + (cells * hashes[:-1]).sum(axis=0)) % 2**32 >> 8
    rows[:] = mixed % len(table) * table.shape[1]


@instruction(_sum_rows)
def sum_rows(out: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    """The sum of the rows' first columns. The length of `out` is a multiple of four."""
    out[:] = table.ravel()[rows[:, None] + np.arange(len(out))].sum(axis=0)


@instruction(_add_to_rows)
def add_to_rows(
    table: np.ndarray, rows: np.ndarray, change: np.ndarray, first_column: int, rate: int
) -> None:
    """Add `change` to each row from `first_column` on, times the row's own entry in `rate`."""
    flat = table.ravel()
    for row in rows.tolist():
        flat[row + first_column :][: len(change)] += flat[row + rate] * change
