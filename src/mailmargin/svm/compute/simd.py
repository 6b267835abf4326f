"""A short vector of numbers that compiled code keeps in registers, and the few operations that kernel tiles need.

Numba will not hold a matrix product's running sums in registers, nor vectorise `exp`. These intrinsics emit LLVM's
portable vector types, which it maps to AVX-512, AVX2 or NEON. Nothing checks bounds.
"""

import ctypes
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import models, register_model

from mailmargin.svm.compute.prefetch import CACHE_LINE, intrinsic

_CHOSEN_FEATURES = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
# Bytes in a vector. Six of them fill three quarters of the registers, on each of the three instruction sets.
VECTOR_BYTES = 256 if "+avx512f" in _FEATURES else 64
# Whether one instruction counts the bits of a whole register. AVX2 needs a dozen.
COUNTS_BITS = "+avx512vpopcntdq" in _FEATURES or "+neon" in _FEATURES
# Words that `count_differences` may add up. Without that instruction each byte keeps its own count, up to 255.
WORDS_COUNTED = 2**24 if COUNTS_BITS else 31
# By the bits of a float, the power of 2 below which a value is negligible. It is far from underflow, which is slow.
_LOWEST_POWER = {32: -100.0, 64: -500.0}
# By the bits of a float, the degree of the polynomial that gives 2^x from -1/2 to 1/2 to about the last bit.
_SERIES_DEGREE = {32: 5, 64: 10}
# The power of 2 beyond which tanh is 1 even in float64.
_SATURATED_POWER = 60.0
_INDEX = ir.IntType(32)


def lane_count(dtype: Any) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(spare.data))  # Much faster than `spare.ctypes.data`.
    return np.ndarray(shape, dtype, spare, -address % CACHE_LINE)


class Lanes(types.Type):
    """Numba's type for a vector of `count` numbers."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def _lanes_of(array: Any) -> Lanes:
    return Lanes(array.dtype, lane_count(str(array.dtype)))


def _bits(vector: Any) -> int:
    element = vector.type.element
    if isinstance(element, ir.IntType):
        return element.width
    return 32 if element == ir.FloatType() else 64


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


def _limited(builder: Any, vector: Any, comparison: str, limit: float) -> Any:
    """The vector where `vector comparison limit` holds, and the limit elsewhere."""
    limits = _filled(vector, limit)
    return builder.select(builder.fcmp_ordered(comparison, vector, limits), vector, limits)


def _series(degree: int) -> list[float]:
    """The coefficients, lowest first, of a polynomial that is close to 2^x from -1/2 to 1/2, and is exact at 0.

    It is a longer Taylor series of (2^x - 1) / x, economised: cut short in Chebyshev's basis, which spreads the error.
    """
    taylor = [math.log(2) ** (k + 1) / math.factorial(k + 1) / 2**k for k in range(degree + 6)]  # In powers of 2x.
    economised = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.poly2cheb(taylor)[:degree])
    return [1.0, *(float(coefficient) * 2**k for k, coefficient in enumerate(economised))]


def _power_of_two(builder: Any, power: Any) -> Any:
    """2^power: a polynomial for the fraction, and the whole part added straight to the exponent's bits."""
    mantissa = np.finfo(f"float{_bits(power)}").nmant
    rounder = _filled(power, 1.5 * 2.0**mantissa)  # Adding this leaves the nearest whole number in the low bits.
    rounded = builder.fadd(power, rounder)
    fraction = builder.fsub(power, builder.fsub(rounded, rounder))
    terms = [_filled(power, coefficient) for coefficient in _series(_SERIES_DEGREE[_bits(power)])]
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
    """Write the vector `offset` numbers into a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, values[0], values[1], lanes), align=1)

    return types.none(array, types.intp, lanes), emit


@intrinsic
def load_wide(typing: Any, array: Any, offset: Any, like: Any) -> Any:
    """As `load`, from a float64 array, with as many lanes as the vector `like`."""
    wide = Lanes(types.float64, like.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, values[0], values[1], wide), align=1)

    return wide(array, types.intp, like), emit


@intrinsic
def widen(typing: Any, lanes: Any) -> Any:
    """The vector in float64."""
    wide = Lanes(types.float64, lanes.count)
    return wide(lanes), lambda context, builder, _, values: builder.fpext(values[0], context.get_value_type(wide))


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
        kind = words.type if COUNTS_BITS else ir.VectorType(ir.IntType(8), VECTOR_BYTES)
        differing = _call(builder, "ctpop", builder.bitcast(builder.xor(_as_integers(builder, values[1]), words), kind))
        return builder.bitcast(builder.add(builder.bitcast(values[0], kind), differing), values[0].type)

    return counts(counts, counts, counts.dtype), emit


@intrinsic
def counted(typing: Any, counts: Any) -> Any:
    """The result of `count_differences` as ordinary numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counts = _as_integers(builder, values[0])
        lane_bits = _bits(counts)
        bits = lane_bits if COUNTS_BITS else 8
        while bits < lane_bits:  # Each count is added to its neighbour, until a lane holds one.
            low_halves = _filled(counts, (2**lane_bits - 1) // (2**bits + 1))
            high = builder.lshr(counts, _filled(counts, bits))
            counts = builder.add(builder.and_(counts, low_halves), builder.and_(high, low_halves))
            bits *= 2
        return builder.sitofp(counts, values[0].type)

    return counts(counts), emit


@intrinsic
def decay(typing: Any, power: Any) -> Any:
    """2^power, for powers that are above zero only by rounding."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _power_of_two(builder, _limited(builder, values[0], ">", _LOWEST_POWER[_bits(values[0])]))

    return power(power), emit


@intrinsic
def tanh(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        doubled = builder.fmul(values[0], _filled(values[0], 2 / math.log(2)))
        doubled = _limited(builder, doubled, ">", -_SATURATED_POWER)
        doubled = _limited(builder, doubled, "<", _SATURATED_POWER)
        growth = _power_of_two(builder, doubled)
        one = _filled(doubled, 1.0)
        return builder.fdiv(builder.fsub(growth, one), builder.fadd(growth, one))

    return lanes(lanes), emit
