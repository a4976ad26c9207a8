"""Writing LLVM's vector instructions."""

from collections.abc import Sequence
from typing import TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature

FLOAT, INT = ir.FloatType(), ir.IntType(32)
Array: TypeAlias = cgutils.Structure


class VectorCode:
    """Writes LLVM instructions over a call's arguments, for vectors of one length."""

    def __init__(
        self,
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
        length: int,
    ) -> None:
        self.builder, self.length = builder, length
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def scalar(self, array: Array, index: ir.Value) -> ir.Value:
        return self.builder.load(self.builder.gep(array.data, [index]))

    def _place(self, array: Array, index: ir.Value, kind: ir.Type) -> ir.Value:
        vector = ir.VectorType(kind, self.length)
        return self.builder.bitcast(self.builder.gep(array.data, [index]), vector.as_pointer())

    def load(self, array: Array, index: ir.Value, kind: ir.Type = FLOAT) -> ir.Value:
        return self.builder.load(self._place(array, index, kind), align=4)

    def store(self, vector: ir.Value, array: Array, index: ir.Value) -> None:
        self.builder.store(vector, self._place(array, index, vector.type.element), align=4)

    def spread(self, scalar: ir.Value) -> ir.Value:
        empty = ir.Constant(ir.VectorType(scalar.type, self.length), None)
        first = self.builder.insert_element(empty, scalar, INT(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(INT, self.length)(None))

    def zeros(self, kind: ir.Type) -> ir.Value:
        return cgutils.alloca_once_value(self.builder, ir.VectorType(kind, self.length)(None))

    def start_of(self, rows: Array, tiling: ir.Value, column: ir.Value) -> ir.Value:
        return self.builder.add(self.builder.zext(self.scalar(rows, tiling), column.type), column)
