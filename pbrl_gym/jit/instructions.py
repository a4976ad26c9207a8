"""Arithmetic that the processor has and numba does not offer."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature

from pbrl_gym.jit.kernels import instruction

Writer = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value | None]
Typed = tuple[Signature, Writer]
"""What a numba intrinsic gives: its signature, and the function that writes its code."""


def _high_product(typing: object, a: types.Type, b: types.Type) -> Typed:
    def write(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), write


@instruction(_high_product)
def high_product(a: np.uint64, b: np.uint64) -> np.uint64:
    """The upper 64 bits of a product."""
    return np.uint64(int(a) * int(b) >> 64)


def _fused_multiply_add(typing: object, a: types.Type, b: types.Type, c: types.Type) -> Typed:
    def write(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.fma(*values)

    return types.float64(types.float64, types.float64, types.float64), write


@instruction(_fused_multiply_add)
def fused_multiply_add(a: float, b: float, c: float) -> float:
    """a b + c, rounded once."""
    return float(Fraction(a) * Fraction(b) + Fraction(c))
