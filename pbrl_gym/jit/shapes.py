"""Telling the compiler the short axes of arrays, so that it unrolls and vectorises their loops."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numpy.typing import DTypeLike

from pbrl_gym.jit.instructions import Typed
from pbrl_gym.jit.kernels import instruction

T = TypeVar("T")

_SHORT = 32
_SMALL_BYTES = 16_384


def short_axes(items: Iterable[object]) -> tuple[int, ...]:
    """The length of every axis of the arrays among `items`, or -1 where it is long."""
    lengths = [n for item in items if isinstance(item, np.ndarray) for n in item.shape]
    return (*(n if n <= _SHORT else -1 for n in lengths), -1)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    space = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, space, -space.ctypes.data % 64)


def aligned(item: T) -> T:
    """A copy of a small array that starts on a cache line. Anything else is given back as it is."""
    if not isinstance(item, np.ndarray) or item.nbytes > _SMALL_BYTES:
        return item
    copy = aligned_zeros(item.shape, item.dtype)
    copy[...] = item
    return cast(T, copy)


def _pinned(typing: object, items: types.BaseTuple, lengths: types.Type) -> Typed:
    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        known = iter(cgutils.unpack_tuple(builder, arguments[1]))
        values = cgutils.unpack_tuple(builder, arguments[0])
        for index, kind in enumerate(items):
            if isinstance(kind, types.Array) and kind.ndim:
                array = context.make_array(kind)(context, builder, values[index])
                shape = []
                for actual in cgutils.unpack_tuple(builder, array.shape):
                    fixed = next(known)
                    is_long = builder.icmp_signed("<", fixed, fixed.type(0))
                    shape.append(builder.select(is_long, actual, fixed))
                array.shape = cgutils.pack_array(builder, shape)
                values[index] = array._getvalue()
        return context.make_tuple(builder, items, values)

    return items(items, lengths), generate


@instruction(_pinned)
def pinned(items: T, lengths: tuple[int, ...]) -> T:
    """A tuple's arrays with `short_axes(items)`, a constant, written into their shapes."""
    return items
