"""A short vector of numbers that compiled code keeps in registers, and the few operations that kernel tiles need.

Numba will not hold a matrix product's running sums in registers, nor vectorise `exp`. These intrinsics emit LLVM's
portable vector types, which it maps to AVX-512, AVX2 or NEON. Nothing checks bounds.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # Callers leave out the first parameter, which a type checker cannot follow.
_CHOSEN_FEATURES = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
# Six vectors of this size fill three quarters of the registers, on each of the three instruction sets.
VECTOR_BYTES = 256 if "+avx512f" in _FEATURES else 64
_CACHE_LINE = 64
_INDEX = ir.IntType(32)
_LOWEST_POWER = {32: -100.0, 64: -500.0}  # Negligible, and far enough from underflow, which is slow.
_TAYLOR_DEGREE = {32: 6, 64: 12}


def lane_count(dtype: Any) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % _CACHE_LINE)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def _lanes_of(array: Any) -> Lanes:
    return Lanes(array.dtype, lane_count(str(array.dtype)))


def _bits(vector: Any) -> int:
    element = vector.type.element
    return element.width if isinstance(element, ir.IntType) else 32 if element == ir.FloatType() else 64


def _filled(like: Any, number: float) -> Any:
    return ir.Constant(like.type, [number] * like.type.count)


def _as_integers(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(ir.IntType(_bits(vector)), vector.type.count))


def _repeated(builder: Any, number: Any, count: int) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(number.type, count), ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INDEX, count), None))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    suffix = f"v{kind.count}{'i' if isinstance(kind.element, ir.IntType) else 'f'}{_bits(vectors[0])}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), vectors)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, lanes: Lanes) -> Any:
    start = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [offset]), context.get_value_type(lanes).as_pointer())


def _clamped(builder: Any, vector: Any, low: float, high: float) -> Any:
    for comparison, limit in ((">", _filled(vector, low)), ("<", _filled(vector, high))):
        vector = builder.select(builder.fcmp_ordered(comparison, vector, limit), vector, limit)
    return vector


def _power_of_two(builder: Any, power: Any) -> Any:
    """2^power: a Taylor series for the fraction, and the whole part added straight to the exponent's bits."""
    mantissa = np.finfo(f"float{_bits(power)}").nmant
    rounder = _filled(power, 1.5 * 2.0**mantissa)  # Adding this leaves the nearest whole number in the low bits.
    rounded = builder.fadd(power, rounder)
    fraction = builder.fsub(power, builder.fsub(rounded, rounder))
    terms = [_filled(power, math.log(2) ** k / math.factorial(k)) for k in range(_TAYLOR_DEGREE[_bits(power)] + 1)]
    series = terms.pop()
    while terms:
        series = _call(builder, "fmuladd", series, fraction, terms.pop())
    whole = _as_integers(builder, rounded)
    exponent = builder.shl(whole, _filled(whole, mantissa))
    return builder.bitcast(builder.add(_as_integers(builder, series), exponent), power.type)


@intrinsic
def width(typing: Any, array: Any) -> Any:
    """How many of this array's numbers a vector holds, as a compile-time constant."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _lanes_of(array).count)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The vector that starts `offset` numbers into a contiguous array."""
    lanes = _lanes_of(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, values[0], values[1], lanes), align=1)

    return lanes(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, values[0], values[1], lanes), align=1)

    return types.none(array, types.intp, lanes), emit


@intrinsic
def accumulate(typing: Any, sums: Any, offset: Any, lanes: Any, weight: Any) -> Any:
    """Add `weight * lanes` to float64 sums, in float64."""
    wide = Lanes(types.float64, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, sums, values[0], values[1], wide)
        widened = builder.fpext(values[2], context.get_value_type(wide))
        weights = _repeated(builder, values[3], lanes.count)
        builder.store(_call(builder, "fmuladd", widened, weights, builder.load(pointer, align=1)), pointer, align=1)

    return types.none(sums, types.intp, lanes, types.float64), emit


@intrinsic
def weighted_total(typing: Any, weights: Any, offset: Any, lanes: Any) -> Any:
    """The dot product of the lanes with float64 weights, in float64."""
    wide = Lanes(types.float64, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_pointer(context, builder, weights, values[0], values[1], wide), align=1)
        terms = builder.fmul(builder.fpext(values[2], loaded.type), loaded)
        while (half := terms.type.count // 2) > 0:
            masks = (ir.Constant(ir.VectorType(_INDEX, half), list(range(at, at + half))) for at in (0, half))
            terms = builder.fadd(*(builder.shuffle_vector(terms, terms, mask) for mask in masks))
        return builder.extract_element(terms, _INDEX(0))

    return types.float64(weights, types.intp, lanes), emit


@intrinsic
def spread(typing: Any, number: Any, like: Any) -> Any:
    """`number` in every lane of a vector like the one given."""
    return like(like.dtype, like), lambda context, builder, signature, values: _repeated(builder, values[0], like.count)


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda context, builder, signature, values: builder.fadd(*values)


@intrinsic
def multiply(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), lambda context, builder, signature, values: builder.fmul(*values)


@intrinsic
def add_product(typing: Any, total: Any, lanes: Any, number: Any) -> Any:
    """`total + lanes * number`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "fmuladd", values[1], _repeated(builder, values[2], total.count), values[0])

    return total(total, total, total.dtype), emit


@intrinsic
def subtract_square(typing: Any, total: Any, lanes: Any, number: Any) -> Any:
    """`total - (lanes - number)^2 / 2`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        difference = builder.fsub(values[1], _repeated(builder, values[2], total.count))
        return _call(builder, "fmuladd", difference, builder.fmul(difference, _filled(difference, -0.5)), values[0])

    return total(total, total, total.dtype), emit


@intrinsic
def count_differences(typing: Any, counts: Any, lanes: Any, word: Any) -> Any:
    """Add how many bits of each lane differ from `word`. All three hold integers in the bits of floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = _as_integers(builder, _repeated(builder, values[2], counts.count))
        differing = _call(builder, "ctpop", builder.xor(_as_integers(builder, values[1]), words))
        return builder.bitcast(builder.add(_as_integers(builder, values[0]), differing), values[0].type)

    return counts(counts, counts, counts.dtype), emit


@intrinsic
def counted(typing: Any, counts: Any) -> Any:
    """The result of `count_differences` as ordinary numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(_as_integers(builder, values[0]), values[0].type)

    return counts(counts), emit


@intrinsic
def decay(typing: Any, power: Any) -> Any:
    """2^power, for powers that are above zero only by rounding."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _power_of_two(builder, _clamped(builder, values[0], _LOWEST_POWER[_bits(values[0])], 0.0))

    return power(power), emit


@intrinsic
def tanh(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        doubled = builder.fmul(values[0], _filled(values[0], 2 / math.log(2)))
        growth, one = _power_of_two(builder, _clamped(builder, doubled, -60.0, 60.0)), _filled(doubled, 1.0)
        return builder.fdiv(builder.fsub(growth, one), builder.fadd(growth, one))

    return lanes(lanes), emit
