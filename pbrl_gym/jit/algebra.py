"""Products of float32 matrices and vectors, for kernels. All arrays must be C-contiguous.

`np.dot` needs numba's runtime, which kernels go without, so these call the same BLAS directly.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

from pbrl_gym.jit.instructions import Typed
from pbrl_gym.jit.kernels import instruction
from pbrl_gym.jit.vector_code import FLOAT, INT, VectorCode

FLOATS_AT_ONCE = 16
ROW_BLOCK = 64
_CHAR = ir.IntType(8)


def _multiply(
    _: object, out: types.Type, a: types.Type, flip_a: types.Type, b: types.Type, flip_b: types.Type
) -> Typed:
    def write(
        context: BaseContext, code: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        out, a, flip_a, b, flip_b = VectorCode(context, code, signature, values, 1).arguments
        rows, columns = cgutils.unpack_tuple(code, out.shape)
        rows_of_a, columns_of_a = cgutils.unpack_tuple(code, a.shape)
        columns_of_b = cgutils.unpack_tuple(code, b.shape)[1]

        def address(pointer: ir.Value) -> ir.Value:
            return code.bitcast(pointer, _CHAR.as_pointer())

        def letter(flip: ir.Value) -> ir.Value:
            return code.select(flip, _CHAR(ord("t")), _CHAR(ord("n")))

        one, zero = (address(cgutils.alloca_once_value(code, FLOAT(x))) for x in (1, 0))
        # BLAS reads by columns, so it is asked for the transpose: bᵀ aᵀ.
        arguments = [
            *(_CHAR(ord("s")), letter(flip_b), letter(flip_a)),
            *(columns, rows, code.select(flip_a, rows_of_a, columns_of_a)),
            *(one, address(b.data), columns_of_b, address(a.data), columns_of_a),
            *(zero, address(out.data), columns),
        ]
        kind = ir.FunctionType(INT, [each.type for each in arguments])
        code.call(cgutils.get_or_insert_function(code.module, kind, "numba_xxgemm"), arguments)

    return types.none(out, a, types.boolean, b, types.boolean), write


def _sum_of_products(
    context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    code = VectorCode(context, b, signature, values, FLOATS_AT_ONCE)
    length, sums = code.arguments[0].nitems, code.zeros(FLOAT)
    with cgutils.for_range_slice(b, length.type(0), length, length.type(code.length)) as (first, _):
        products = reduce(b.fmul, [code.load(factor, first) for factor in code.arguments])
        b.store(b.fadd(b.load(sums), products), sums)
    left, half = b.load(sums), code.length // 2
    while half:
        picks = ir.VectorType(INT, half)
        lower = b.shuffle_vector(left, left, picks(list(range(half))))
        upper = b.shuffle_vector(left, left, picks(list(range(half, 2 * half))))
        left, half = b.fadd(lower, upper), half // 2
    return b.extract_element(left, INT(0))


def _combine_rows(
    _: object, out: types.Type, matrix: types.Type, rows: types.Type, factors: types.Type
) -> Typed:
    def write(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> None:
        code = VectorCode(context, b, signature, values, ROW_BLOCK)
        out, matrix, rows, factors = code.arguments
        size, sums = out.nitems.type, code.zeros(FLOAT)
        with cgutils.for_range_slice(b, size(0), out.nitems, size(code.length)) as (column, _):
            b.store(ir.VectorType(FLOAT, code.length)(None), sums)
            with cgutils.for_range(b, rows.nitems) as each:
                start = b.mul(b.zext(code.scalar(rows, each.index), size), out.nitems)
                row = code.load(matrix, b.add(start, column))
                term = b.fmul(row, code.spread(code.scalar(factors, each.index)))
                b.store(b.fadd(b.load(sums), term), sums)
            code.store(b.load(sums), out, column)

    return types.none(out, matrix, rows, factors), write


def _dot(_: object, a: types.Type, b: types.Type) -> Typed:
    return types.float32(a, b), _sum_of_products


def _total(_: object, a: types.Type) -> Typed:
    return types.float32(a), _sum_of_products


@instruction(_multiply)
def multiply(out: np.ndarray, a: np.ndarray, flip_a: bool, b: np.ndarray, flip_b: bool) -> None:
    """`out` = a b, where either is first transposed if it is flipped."""
    np.matmul(a.T if flip_a else a, b.T if flip_b else b, out)


@instruction(_combine_rows)
def combine_rows(
    out: np.ndarray, matrix: np.ndarray, rows: np.ndarray, factors: np.ndarray
) -> None:
    """The sum of some rows, each times its factor. Their length is a multiple of `ROW_BLOCK`."""
    out[:] = factors[: len(rows)] @ matrix[rows]


@instruction(_dot)
def dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    """The sum of products, in a fixed order. The length is a multiple of `FLOATS_AT_ONCE`."""
    return np.float32(a @ b)


@instruction(_total)
def total(a: np.ndarray) -> np.float32:
    """The sum, likewise."""
    return np.float32(a.sum())
