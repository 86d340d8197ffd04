"""The dense table's two inner loops, written on vectors of eight floats.

Rows are short, so the alias checks and scalar remainders of an automatically vectorised loop would
cost more than the loop. Rows are padded to whole vectors instead. LLVM splits each vector to fit
the processor at hand. Nothing here checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZERO = ir.Constant(_VECTOR, [0.0] * LANES)
_FAST = ("reassoc", "contract")


def _vectors(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, _VECTOR.as_pointer())


def _lane_numbers(numbers: range) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(numbers)), list(numbers))


def _total(builder: Any, vector: Any) -> Any:
    while (width := vector.type.count) > 1:
        low = builder.shuffle_vector(vector, vector, _lane_numbers(range(width // 2)))
        high = builder.shuffle_vector(vector, vector, _lane_numbers(range(width // 2, width)))
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, ir.IntType(32)(0))


def _exchange(_typing: Any, cells: Any, even: Any, odd: Any, count: Any) -> Any:
    """even[r], odd[r] = even[r] + odd[r − 1], odd[r] + even[r], for rows placed in vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table = _vectors(context, builder, signature.args[0], arguments[0])
        earlier = cgutils.alloca_once_value(builder, _ZERO)
        shift = _lane_numbers(range(LANES - 1, 2 * LANES - 1))
        with cgutils.for_range(builder, arguments[3]) as loop:
            places = [builder.gep(table, [builder.add(row, loop.index)]) for row in arguments[1:3]]
            evens, odds = (builder.load(place, align=8) for place in places)
            shifted = builder.shuffle_vector(builder.load(earlier), odds, shift)
            builder.store(builder.fadd(evens, shifted), places[0], align=8)
            builder.store(builder.fadd(evens, odds), places[1], align=8)
            builder.store(odds, earlier)

    return types.void(cells, types.intp, types.intp, types.intp), generate


def _weigh(_typing: Any, cells: Any, even: Any, odd: Any, count: Any, weights: Any, at: Any) -> Any:
    """For j = 0 and 1, the sum over both rows of cell × weight.

    From vector `at` on, `weights` is laid out as (count, row, j, lane).
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = _vectors(context, builder, signature.args[0], arguments[0])
        factors = _vectors(context, builder, signature.args[4], arguments[4])
        sums = [cgutils.alloca_once_value(builder, _ZERO) for _ in range(4)]
        with cgutils.for_range(builder, arguments[3]) as loop:
            first = builder.add(arguments[5], builder.mul(loop.index, loop.index.type(4)))
            for index, total in enumerate(sums):
                cell = builder.gep(table, [builder.add(arguments[1 + index // 2], loop.index)])
                factor = builder.gep(factors, [builder.add(first, first.type(index))])
                product = builder.fmul(
                    builder.load(cell, align=8), builder.load(factor, align=8), flags=_FAST
                )
                builder.store(builder.fadd(builder.load(total), product, flags=_FAST), total)
        pairs = (builder.fadd(builder.load(sums[j]), builder.load(sums[2 + j])) for j in range(2))
        totals = [_total(builder, pair) for pair in pairs]
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(types.float64, 2)
    return result(cells, types.intp, types.intp, types.intp, weights, types.intp), generate


exchange = intrinsic(_exchange)
weigh = intrinsic(_weigh)
