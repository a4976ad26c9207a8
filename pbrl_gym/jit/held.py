"""An argument that is converted for compiled code once, however often it is passed.

Converting the thirty arrays of a rule and its workspace takes longer than a step of most rules.
"""

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.boxing import unbox_tuple
from numba.core.datamodel import models
from numba.core.pythonapi import _UnboxContext
from numba.extending import NativeValue, register_model, typeof_impl, unbox

_ITEMS, _CONVERTED = range(2)


class Held(list[object]):
    """A tuple of arrays and numbers, or of such tuples. Compiled code sees the tuple itself."""

    def __init__(self, items: tuple[object, ...]) -> None:
        super().__init__([items, None])
        self.items = items


class HeldType(types.Tuple):
    """A tuple's numba type, with a conversion of its own."""

    def __new__(cls, members: tuple[types.Type, ...]) -> "HeldType":
        return object.__new__(cls)


register_model(HeldType)(models.TupleModel)


@typeof_impl.register(Held)
def _typeof(held: Held, context: object) -> HeldType:
    return HeldType(tuple(typeof(held.items)))


@unbox(HeldType)
def _unbox(kind: HeldType, held: ir.Value, c: _UnboxContext) -> NativeValue:
    """The first call leaves the converted tuple in the list as bytes, and all read those."""
    builder, python, struct = c.builder, c.pyapi, c.context.get_value_type(kind)

    def place() -> ir.Value:
        converted = python.list_getitem(held, _CONVERTED)
        return builder.bitcast(python.bytes_as_string(converted), struct.as_pointer())

    kept = python.list_getitem(held, _CONVERTED)
    with builder.if_then(builder.icmp_unsigned("==", kept, python.borrow_none()), likely=False):
        items = unbox_tuple(kind, python.list_getitem(held, _ITEMS), c)
        size = python.py_ssize_t(c.context.get_abi_sizeof(struct))
        room = python.bytes_from_string_and_size(python.cstring(None), size)
        with builder.if_then(builder.or_(items.is_error, cgutils.is_null(builder, room))):
            python.decref(room)
            builder.ret(python.get_null_object())
        python.list_setitem(held, python.py_ssize_t(_CONVERTED), room)
        builder.store(items.value, place())
    return NativeValue(builder.load(place()))
