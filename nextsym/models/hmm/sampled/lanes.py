"""A number type for kernels that holds one value for each of `WIDTH` particles.

Kernels are written as if for one particle and run as SIMD instructions of whatever size the CPU
has. Left to itself the compiler vectorises few of these loops, which are short and nested.

Arrays hold particles on their last axis. `load` gives single or double precision as the array
has it, arithmetic takes the wider of its operands, and `store` rounds to the array's.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

from nextsym.core.compilation import Function, kernel

WIDTH = 32

Lanes: TypeAlias = Any  # exists only inside kernels
LaneArray: TypeAlias = NDArray[Any]  # of shape (..., WIDTH)

_CACHE_LINE = 64
_INDEX = ir.IntType(32)
_WORDS = ir.VectorType(_INDEX, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


_SINGLE, _DOUBLE = _LanesType(types.float32), _LanesType(types.float64)


def _vector(kind: _LanesType) -> Any:
    return ir.VectorType(ir.FloatType() if kind == _SINGLE else ir.DoubleType(), WIDTH)


extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _vector(kind))
)


def _intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = extending.intrinsic(define)
    return compiled


def helper(function: Function) -> Function:
    """A function that only kernels call, compiled into each of them."""
    extending.register_jitable(forceinline=True, error_model="numpy")(function)
    return function


def _spread(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(empty, scalar, _INDEX(0)), empty, _WORDS(None)
    )


def _convert(context: Any, builder: Any, value: Any, source: Any, target: _LanesType) -> Any:
    if not isinstance(source, _LanesType):
        return _spread(builder, context.cast(builder, value, source, target.scalar))
    if source == target:
        return value
    return (builder.fpext if target == _DOUBLE else builder.fptrunc)(value, _vector(target))


def _elementwise(operands: tuple[Any, ...], emit: Callable[..., Any], result: Any = None) -> Any:
    """The signature and code of an operation on lanes, among which plain numbers may stand."""
    kind = result or (_DOUBLE if _DOUBLE in operands else _SINGLE)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, *pair, kind) for pair in pairs))

    return kind(*operands), generate


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    vector = values[-1].type
    suffix = f"v{WIDTH}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _define_arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    def result_type(left: Any, right: Any) -> Any:
        if isinstance(left, _LanesType) or isinstance(right, _LanesType):
            return _elementwise((left, right), emit)[0]
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _elementwise(signature.args, emit)[1](context, builder, signature, values)

    for symbol in operators:
        extending.type_callable(symbol)(lambda _: result_type)
        extending.lower_builtin(symbol, _LanesType, types.Any)(generate)
        extending.lower_builtin(symbol, types.Number, _LanesType)(generate)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    pairs = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    indices = [context.cast(builder, *pair, types.intp) for pair in pairs]
    indices.append(context.get_constant(types.intp, 0))
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, _vector(_LanesType(array_type.dtype)).as_pointer())


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`array[index]`, for a tuple that indexes every axis but the last."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _LanesType(array.dtype)(array, index), generate


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] = value`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = _convert(context, builder, values[2], value, _LanesType(array.dtype))
        builder.store(lanes, _address(context, builder, signature, values), align=4)

    return types.void(array, index, value), generate


@_intrinsic
def single(_: Any, value: Any) -> Any:
    """A number or lanes, as lanes of single precision."""
    return _elementwise((value,), lambda _, lanes: lanes, _SINGLE)


@_intrinsic
def double(_: Any, value: Any) -> Any:
    """A number or lanes, as lanes of double precision."""
    return _elementwise((value,), lambda _, lanes: lanes, _DOUBLE)


@_intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise` in each lane."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _elementwise((left, right, then, otherwise), emit)


@_intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return _elementwise((value,), lambda builder, x: _call(builder, "sqrt", x.type, x))


@_intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum over the lanes, as a plain number."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        lanes = values[0]
        for shift in (WIDTH >> level for level in range(1, WIDTH.bit_length())):
            partners = _WORDS([lane ^ shift for lane in range(WIDTH)])
            lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, _INDEX(0))

    return value.scalar(value), generate


def _words(value: int) -> Any:
    return _WORDS([value] * WIDTH)


@_intrinsic
def binary_exponent(_: Any, value: Any) -> Any:
    """⌊log₂ value⌋ for positive values, in single precision."""

    def emit(builder: Any, lanes: Any) -> Any:
        biased = builder.lshr(builder.bitcast(lanes, _WORDS), _words(23))
        return builder.sitofp(builder.sub(biased, _words(127)), lanes.type)

    return _elementwise((value,), emit, _SINGLE)


@_intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """2 to a whole power from −126 to 127, in single precision."""

    def emit(builder: Any, lanes: Any) -> Any:
        biased = builder.add(builder.fptosi(lanes, _WORDS), _words(127))
        return builder.bitcast(builder.shl(biased, _words(23)), lanes.type)

    return _elementwise((exponent,), emit, _SINGLE)


@_intrinsic
def nearest_whole(_: Any, value: Any) -> Any:
    return _elementwise((value,), lambda builder, x: _call(builder, "rint", x.type, x))


@_intrinsic
def hashed_uniform(_: Any, key: Any) -> Any:
    """Numbers strictly between 0 and 1, hashed from each lane's index and 64 random bits."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        halves = (values[0], builder.lshr(values[0], values[0].type(32)))
        words = _WORDS([lane * 0x9E3779B9 % 2**32 for lane in range(WIDTH)])
        for half, multiplier in zip(halves, (0x7FEB352D, 0x846CA68B), strict=True):
            words = builder.add(words, _spread(builder, builder.trunc(half, _INDEX)))
            words = builder.xor(words, builder.lshr(words, _words(16)))
            words = builder.mul(words, _words(multiplier))
        odd = builder.or_(builder.lshr(words, _words(8)), _words(1))
        vector = _vector(_SINGLE)
        return builder.fmul(builder.sitofp(odd, vector), vector([2.0**-24] * WIDTH))

    return _SINGLE(types.uint64), generate


@kernel
def _first_aligned(buffer: LaneArray) -> int:
    return -np.int64(buffer.ctypes.data) % _CACHE_LINE // buffer.itemsize  # type: ignore[return-value]


def lane_array(*shape: int, dtype: type = np.float64) -> LaneArray:
    """Uninitialised, of shape (*shape, WIDTH). Loads across cache lines take twice as long."""
    size = WIDTH
    for length in shape:
        size *= length
    buffer: LaneArray = np.empty(size + _CACHE_LINE, dtype)
    first = _first_aligned(buffer)
    return buffer[first : first + size].reshape(*shape, WIDTH)


def lane_zeros(*shape: int) -> LaneArray:
    array = lane_array(*shape)
    array.fill(0)
    return array


def lane_copy(source: LaneArray) -> LaneArray:
    array = lane_array(*source.shape[:-1])
    array[...] = source
    return array
