"""Vectors of LANES float32 numbers for kernels, which LLVM lowers to the widest registers of the CPU.

Automatic vectorisation needs `fastmath`, under which the order of a sum depends on the data's length and alignment.
Explicit vectors fix that order, which exact replay needs, and are fast at layer sizes known only at run time.

Given a tuple of rows or of columns, `load`, `broadcast` and `store` work on a block: one vector for each, in registers.
Arithmetic applies to every vector of a block, and a single vector or a scalar meets each of them.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic, models, overload, register_model

from reinforce.compiled import CACHE_LINE
from reinforce.compiled.jit import inlined

LANES = 32
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The largest block that leaves registers for its operands. No result depends on it.
BLOCK = 8 if "+avx512f" in _FEATURES else 2
SQUARE = 16  # the side of what `transpose_square` moves
Vector = Any  # or a block of them; it exists only inside kernels

_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Vector[{count}]")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, ir.ArrayType(_FLOATS, vector_type.count))


def padded(width: int) -> int:
    """Rounded up to whole vectors."""
    return (width + LANES - 1) // LANES * LANES


@inlined
def copy_row(source: np.ndarray, target: np.ndarray) -> None:
    """target[:] = source, for which numba would allocate."""
    for i in range(len(source)):
        target[i] = source[i]


def _count(*operand_types: Any) -> int:
    """The vectors in the largest block, or the indexes in the longest tuple."""
    return max(kind.count if isinstance(kind, _VectorType | UniTuple) else 1 for kind in operand_types)


def _parts(builder: Any, value: Any, kind: Any, count: int) -> list[Any]:
    """Those of a block or a tuple. A single value is repeated."""
    parts = cgutils.unpack_tuple(builder, value) if isinstance(kind, _VectorType | UniTuple) else [value]
    return parts * (count // len(parts))


def _elements(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The addresses of matrix[row, column], given as the first three arguments, with no check for negative indexes."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    count, axes = _count(*signature.args[1:3]), []
    for value, kind in zip(arguments[1:3], signature.args[1:3], strict=True):
        index = value if isinstance(kind, UniTuple) else context.cast(builder, value, kind, types.intp)
        axes.append(_parts(builder, index, kind, count))
    return [cgutils.get_item_pointer(context, builder, signature.args[0], matrix, at) for at in zip(*axes, strict=True)]


def _read(builder: Any, address: Any, floats: Any = _FLOATS) -> Any:
    return builder.load(builder.bitcast(address, floats.as_pointer()), align=4)


def _write(builder: Any, address: Any, floats: Any) -> None:
    builder.store(floats, builder.bitcast(address, floats.type.as_pointer()), align=4)


def _to_all_lanes(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _llvm(builder: Any, name: str, *operands: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"{name}.v{LANES}f32"), operands)


def _on_vectors(emit: Callable[..., Any], *operand_types: Any) -> Any:
    """An intrinsic's typing and code, where scalar operands are copied to all lanes."""
    count = _count(*operand_types)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if isinstance(kind, types.Number):
                value = _to_all_lanes(builder, context.cast(builder, value, kind, types.float32))
            operands.append(_parts(builder, value, kind, count))
        return cgutils.pack_array(builder, [emit(builder, *each) for each in zip(*operands, strict=True)])

    return _VectorType(count)(*operand_types), generate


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
def indexes(typing: Any, first: Any, offsets: Any) -> Any:
    """The tuple first + offsets."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        steps = cgutils.unpack_tuple(builder, arguments[1])
        return cgutils.pack_array(builder, [builder.add(arguments[0], step, flags=["nsw"]) for step in steps])

    places = UniTuple(types.intp, len(offsets))
    return places(types.intp, places), generate


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _elements(context, builder, signature, arguments)
        return cgutils.pack_array(builder, [_read(builder, address) for address in addresses])

    return _VectorType(_count(row, column))(matrix, row, column), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """matrix[row, column : column + LANES] = vector"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _elements(context, builder, signature, arguments)
        for address, floats in zip(addresses, cgutils.unpack_tuple(builder, arguments[3]), strict=True):
            _write(builder, address, floats)

    return types.void(matrix, row, column, vector), generate


@intrinsic
def broadcast(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _elements(context, builder, signature, arguments)
        return cgutils.pack_array(builder, [_to_all_lanes(builder, builder.load(address)) for address in addresses])

    return _VectorType(_count(row, column))(matrix, row, column), generate


@inlined
def prefetch(array: np.ndarray) -> None:
    """Brings a contiguous array into the cache in order, which costs far less than missing it line by line."""
    for offset in range(0, array.size * array.itemsize, CACHE_LINE):
        _prefetch_line(array, offset)


@intrinsic
def _prefetch_line(typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = cgutils.pointer_add(builder, data, arguments[1], cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into every level, as data
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type), [address, *flags]
        )

    return types.void(array, types.intp), generate


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    return _on_vectors(lambda builder, vector: vector, scalar)


@intrinsic
def repeated(typing: Any, vector: Any, rows: Any, columns: Any) -> Any:
    """This vector or scalar, as a block of the size that these indexes give."""
    return _on_vectors(lambda builder, vector, *_: vector, vector, rows, columns)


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
        partial, width = builder.extract_value(arguments[0], 0), LANES
        while width > 1:
            width //= 2
            lanes = ir.VectorType(ir.IntType(32), width)
            halves = [builder.shuffle_vector(partial, partial, lanes(list(range(at, at + width)))) for at in (0, width)]
            partial = builder.fadd(*halves)
        return builder.extract_element(partial, ir.IntType(32)(0))

    return types.float32(vector), generate


@intrinsic
def nonzero_lanes(typing: Any, vector: Any) -> Any:
    """A whole number whose bit k is set unless lane k is +0, in all the vectors of a block."""
    words = ir.VectorType(ir.IntType(32), LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = (builder.bitcast(floats, words) for floats in cgutils.unpack_tuple(builder, arguments[0]))
        flags = builder.icmp_unsigned("!=", functools.reduce(builder.or_, bits), words(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(vector), generate


@intrinsic
def transpose_square(typing: Any, matrix: Any, rows: Any, column: Any, out: Any, out_rows: Any, out_column: Any) -> Any:
    """Writes SQUARE columns of SQUARE rows of the matrix to `out`, transposed."""
    half, line = SQUARE // 2, ir.VectorType(ir.FloatType(), SQUARE)
    places = ir.VectorType(ir.IntType(32), SQUARE)
    # Each interleaves one half of two lines, as a riffle shuffle does.
    riffles = [places([start + k // 2 + k % 2 * SQUARE for k in range(SQUARE)]) for start in (0, half)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sources = _elements(context, builder, signature, arguments)
        targets = _elements(context, builder, signature.replace(args=signature.args[3:]), arguments[3:])
        lines = [_read(builder, address, line) for address in sources]
        for _ in range(SQUARE.bit_length() - 1):  # each round moves one bit of a number's row into its column
            lines = [builder.shuffle_vector(lines[i], lines[i + half], r) for i in range(half) for r in riffles]
        for address, floats in zip(targets, lines, strict=True):
            _write(builder, address, floats)

    return types.void(matrix, rows, column, out, out_rows, out_column), generate


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _on_vectors(lambda builder, *operands: getattr(builder, instruction)(*operands), a, b)

    @overload(python_operator, strict=False, jit_options={"forceinline": True, "_nrt": False})
    def resolve(a: Any, b: Any) -> Any:
        return (lambda a, b: apply(a, b)) if isinstance(a, _VectorType) or isinstance(b, _VectorType) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
