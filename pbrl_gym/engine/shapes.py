"""Telling the compiler the short axes of arrays, so that it unrolls and vectorises their loops."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_SHORT = 32
_SMALL_BYTES = 16_384


def short_axes(items: Any) -> tuple[int, ...]:
    """The length of every axis of the arrays among `items`, or -1 where it is long."""
    lengths = [n for item in items if isinstance(item, np.ndarray) for n in item.shape]
    return (*(n if n <= _SHORT else -1 for n in lengths), -1)


def aligned(item: Any) -> Any:
    """A copy of a small array that starts on a cache line, so that no vector straddles two."""
    if not isinstance(item, np.ndarray) or item.nbytes > _SMALL_BYTES:
        return item
    space = np.empty(item.nbytes + 64, np.uint8)
    copy = np.ndarray(item.shape, item.dtype, space, -space.ctypes.data % 64)
    copy[...] = item
    return copy


@intrinsic
def pinned(typing: Any, items: Any, lengths: Any) -> Any:
    """A tuple's arrays with `short_axes(items)`, a constant, written into their shapes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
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
