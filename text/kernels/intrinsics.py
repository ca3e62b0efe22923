"""The functions of `simd.py` as LLVM's vector instructions.

Numba vectorises only long loops, and a row of weights is short. Written as one vector operation,
adding a row takes half the time. Each lane is plain IEEE arithmetic on any processor.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import core, extending, types

from upstander.text.kernels.lanes import LANES

# Numba's low-level interface has no usable annotations.
cgutils: Any = core.cgutils
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_MATRIX, _INDEX = types.float32[:, ::1], types.intp


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        view = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(view.strides, 0))
        address = cgutils.pointer_add(builder, view.data, offset, cgutils.voidptr_t)
        options = [cgutils.int32_t(n) for n in (0, 3, 1)]  # to read, to keep close, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(one.type for one in options)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *options])

    return types.void(array, _INDEX), generate


@intrinsic
def least_difference(_: Any, rows: Any, row: Any, bits: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view, bits = context.make_array(rows)(context, builder, arguments[0]), arguments[2]
        vector = ir.VectorType(bits.type, LANES)
        address = builder.gep(builder.bitcast(view.data, vector.as_pointer()), [arguments[1]])
        lanes = builder.load(address, align=8)
        kind, name = ir.FunctionType(bits.type, [vector]), f"llvm.vector.reduce.umin.v{LANES}i64"
        least = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(least, [builder.xor(lanes, _repeated(builder, bits))])

    return types.uint64(rows, types.uint64, types.uint64), generate


@intrinsic
def add_scaled(
    _: Any, sums: Any, row: Any, scale: Any, weights: Any, source: Any, unit: Any
) -> tuple[Any, Any]:
    """`sums[row, unit : unit + LANES] += scale * weights[source, unit : unit + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, row, scale, weights, source, unit = arguments
        scales = _repeated(builder, scale)
        added = builder.load(_lanes(context, builder, weights, source, unit), align=4)
        target = _lanes(context, builder, sums, row, unit)
        total = builder.fadd(builder.load(target, align=4), builder.fmul(scales, added))
        builder.store(total, target, align=4)

    return types.void(_MATRIX, _INDEX, types.float32, _MATRIX, _INDEX, _INDEX), generate


@intrinsic
def dot(_: Any, left: Any, row: Any, right: Any, source: Any) -> tuple[Any, Any]:
    """`left[row] @ right[source]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, row, right, source = arguments
        width = builder.extract_value(context.make_array(_MATRIX)(context, builder, left).shape, 1)
        sums = cgutils.alloca_once_value(builder, _VECTOR(None))
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(LANES)) as (unit, _):
            places = [
                _lanes(context, builder, *own, unit) for own in ((left, row), (right, source))
            ]
            products = builder.fmul(*(builder.load(place, align=4) for place in places))
            builder.store(builder.fadd(builder.load(sums), products), sums)
        lanes = builder.load(sums)
        terms = [builder.extract_element(lanes, ir.IntType(32)(lane)) for lane in range(LANES)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = [*map(builder.fadd, terms[:half], terms[half:])]
        return terms[0]

    return types.float32(_MATRIX, _INDEX, _MATRIX, _INDEX), generate


def _repeated(builder: Any, number: Any) -> Any:
    vector = ir.VectorType(number.type, LANES)(None)
    for lane in range(LANES):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _lanes(context: Any, builder: Any, matrix: Any, row: Any, unit: Any) -> Any:
    view = context.make_array(_MATRIX)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, _MATRIX, view, [row, unit])
    return builder.bitcast(first, _VECTOR.as_pointer())
