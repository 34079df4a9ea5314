"""Vectors of LANES float32 numbers for kernels, which LLVM lowers to the widest registers of the CPU.

Automatic vectorisation needs `fastmath`, under which the order of a sum depends on the data's length and alignment.
Explicit vectors fix that order, which exact replay needs, and are fast at layer sizes known only at run time.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
Vector = Any  # exists only inside kernels

_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, _FLOATS)


_VECTOR = _VectorType()


def padded(width: int) -> int:
    """Rounded up to whole vectors."""
    return (width + LANES - 1) // LANES * LANES


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of matrix[row, column], given as the first three arguments, with no check for negative indexes."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    at = [context.cast(builder, arguments[axis], signature.args[axis], types.intp) for axis in (1, 2)]
    return cgutils.get_item_pointer(context, builder, signature.args[0], matrix, at)


def _to_all_lanes(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _llvm(builder: Any, name: str, *operands: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"{name}.v{LANES}f32"), operands)


def _on_vectors(emit: Callable[..., Any], *operand_types: Any) -> Any:
    """An intrinsic's typing and code, where scalar operands are copied to all lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            value if kind == _VECTOR else _to_all_lanes(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return _VECTOR(*operand_types), generate


@intrinsic
def view(typing: Any, array: Any, start: Any, rows: Any, columns: Any) -> Any:
    """A [rows, columns] matrix over a contiguous array's memory, from its flat index `start`."""
    matrix_type = types.Array(array.dtype, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        start, rows, columns = (context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2, 3))
        matrix = context.make_array(matrix_type)(context, builder)
        itemsize = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        data, strides = builder.gep(source.data, [start]), [builder.mul(columns, itemsize), itemsize]
        context.populate_array(
            matrix, data=data, shape=[rows, columns], strides=strides, itemsize=itemsize, meminfo=None
        )
        return matrix._getvalue()

    return matrix_type(array, start, rows, columns), generate


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_element(context, builder, signature, arguments), _FLOATS.as_pointer())
        return builder.load(address, align=4)

    return _VECTOR(matrix, row, column), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """matrix[row, column : column + LANES] = vector"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_element(context, builder, signature, arguments), _FLOATS.as_pointer())
        builder.store(arguments[3], address, align=4)

    return types.void(matrix, row, column, vector), generate


@intrinsic
def broadcast(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _to_all_lanes(builder, builder.load(_element(context, builder, signature, arguments)))

    return _VECTOR(matrix, row, column), generate


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    return _on_vectors(lambda builder, vector: vector, scalar)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _on_vectors(lambda builder, *operands: _llvm(builder, "llvm.fmuladd", *operands), a, b, c)


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    return _on_vectors(lambda builder, operand: _llvm(builder, "llvm.sqrt", operand), vector)


@intrinsic
def if_greater(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a > b; `otherwise` in the rest, and wherever a or b is NaN."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _on_vectors(emit, a, b, then, otherwise)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, taken by halves."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        partial, width = arguments[0], LANES
        while width > 1:
            width //= 2
            lanes = ir.VectorType(ir.IntType(32), width)
            halves = [builder.shuffle_vector(partial, partial, lanes(list(range(at, at + width)))) for at in (0, width)]
            partial = builder.fadd(*halves)
        return builder.extract_element(partial, ir.IntType(32)(0))

    return types.float32(vector), generate


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _on_vectors(lambda builder, *operands: getattr(builder, instruction)(*operands), a, b)

    @overload(python_operator, strict=False, jit_options={"forceinline": True, "_nrt": False})
    def resolve(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
