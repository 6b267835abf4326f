"""Kernel values on a CUDA device, behind the same two classes as cpu.py.

A matrix product gives each pair's dot product, and one small kernel turns those into values and weighted sums. In
float32 the product runs on tensor cores without losing precision: each number is split into two float16 halves, and
high.high + high.low + low.high is one product three times as long. Flags are exact as they are.
"""

import math
from functools import cache
from typing import Any, ClassVar, NamedTuple

import cupy as cp
import cupyx
import numpy as np
from cupy.cuda import cublas, runtime

from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute.packing import Packed
from mailmargin.svm.compute.precision import rounding

# Bytes of one tile of dot products. It keeps the device busy, and fits beside the rows on a small one.
_TILE_BYTES = 1 << 29
# Source rows in a tile.
_LONGEST_SIDE = 4096
# What the largest number is scaled to. It is well inside float16's range, and leaves low halves clear of underflow.
_LARGEST_HALF = 4096.0
# Numbers to which a row is padded, since tensor cores need whole 16-byte units.
_ALIGNMENT = 16
# How many times larger their errors are than the CPU's, since they truncate their sums instead of rounding them.
_TRUNCATION = 2
# Threads in a warp, which the hardware fixes.
_WARP = 32
# Threads in a block.
_BLOCK = 256

_SOURCE = r"""
#define DECAY 0
#define TANH 2

// One warp to a row of `tile`, which holds dot products. Leaves kernel values there, or adds their weighted sum.
extern "C" __global__ void finish(
    REAL* tile, long long rows, int columns, int stride, const REAL* row_terms, const REAL* column_terms,
    REAL offset, REAL scale, int function, int degree,
    int subtracted, int depth, const double* row_numbers, const double* column_numbers,
    const long long* starts, const int* places, const REAL* rare, const REAL* column_rare,
    const double* weights, double* sums)
{
    const long long row = (blockIdx.x * (long long)blockDim.x + threadIdx.x) / 32;
    if (row >= rows) return;
    REAL* values = tile + row * stride;
    const REAL term = row_terms[row];
    double sum = 0;
    for (int first = threadIdx.x % 32; first < columns; first += 32 * 8) {
        REAL products[8];
        #pragma unroll
        for (int u = 0; u < 8; u++) products[u] = first + 32 * u < columns ? values[first + 32 * u] : 0;
        #pragma unroll
        for (int u = 0; u < 8; u++) {
            const int column = first + 32 * u;
            if (column >= columns) break;
            REAL x = (products[u] - offset) * scale + (term + column_terms[column]);
#if SUBTRACTS
            for (int k = 0; k < subtracted; k++) {
                const double difference = row_numbers[row * depth + k] - column_numbers[(long long)column * depth + k];
                x -= difference * difference / 2;
            }
#endif
#if HAS_RARE
            for (long long k = starts[row]; k < starts[row + 1]; k++)
                x += rare[k] * column_rare[(long long)places[k] * columns + column];
#endif
            REAL value = 1;
            if (function == DECAY) value = exp2(x < 0 ? x : (REAL)0);
            else if (function == TANH) value = tanh(x);
            else for (int left = degree; left; left >>= 1, x *= x) if (left & 1) value *= x;
            if (weights) sum += weights[column] * value;
            else values[column] = value;
        }
    }
    for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (weights && threadIdx.x % 32 == 0) sums[row] += sum;
}

// Packed rows as the matrix product wants them: low, high and high halves (or float64 numbers), flags, then zeros.
extern "C" __global__ void expand(
    const REAL* table, long long rows, int width, int numbers, int flags, double per_unit, double flag,
    int depth, FACTOR* factors)
{
    const long long at = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (at >= rows * depth) return;
    const REAL* row = table + at / depth * width + 1;
    const int k = at % depth, bit = k - COPIES * numbers;
    REAL value = 0;
    if (bit < 0) {
        value = row[k % numbers] * per_unit;
        if (COPIES > 1 && k < numbers) value -= (REAL)(FACTOR)value;
    } else if (bit < flags) {
        value = ((const unsigned char*)(row + numbers))[bit / 8] >> (7 - bit % 8) & 1 ? flag : -flag;
    }
    factors[at] = (FACTOR)value;
}
"""


@cache
def _module(single: bool, subtracts: bool, has_rare: bool) -> Any:
    types = ("REAL=float", "FACTOR=__half", "COPIES=3") if single else ("REAL=double", "FACTOR=double", "COPIES=1")
    defined = (*types, f"SUBTRACTS={subtracts:d}", f"HAS_RARE={has_rare:d}")
    return cp.RawModule(code="#include <cuda_fp16.h>\n" + _SOURCE, options=tuple(f"-D{each}" for each in defined))


class _Side(NamedTuple):
    """Rows on the device. Their rare columns wait on the host until a tile needs them."""

    factors: Any
    terms: Any
    rare: Any

    def take(self, chosen: np.ndarray | slice) -> "_Side":
        rare = None if self.rare is None else self.rare[chosen]
        if isinstance(chosen, slice):
            return _Side(self.factors[chosen], self.terms[chosen], rare)
        on_device = cp.asarray(chosen)
        wide = self.factors.view(cp.complex128)  # Copied 16 bytes at a time.
        return _Side(wide.take(on_device, axis=0).view(self.factors.dtype), self.terms.take(on_device), rare)


class CudaSources:
    """Packed rows on the device."""

    block_rows: ClassVar[int] = 2048  # Large, because each round also pays for transfers and for choosing rows.
    keeps_rows = False  # The device computes a row faster than the host could read it.
    lists_flags: ClassVar[bool] = False  # Tensor cores multiply a flag faster than it could be looked up.

    def __init__(self, packed: Packed) -> None:
        self.packed = packed
        self.dtype = packed.table.dtype
        form = packed.form
        self._single = self.dtype == np.float32
        self._module = _module(self._single, form.subtracts, packed.rare is not None)
        # As +1 and -1, the dot product of two rows' flags is their number, less twice those that differ.
        flag = math.sqrt(-form.flag_weight / 2)
        self._unit = 1.0  # What 1 on the device stands for.
        self._flag = flag
        if self._single:
            self._unit = max(math.sqrt(packed.sizes.max()), flag, 1e-15) / _LARGEST_HALF
            if flag:  # A power of two is exact in float16.
                self._flag = 2.0 ** round(math.log2(flag / self._unit))
                self._unit = flag / self._flag
        self._sizes = packed.sizes + form.flags * flag * flag
        self.side = self.upload(packed)

    def rounding(self) -> np.ndarray:
        return math.sqrt(_TRUNCATION) * rounding(self.packed.form, self._sizes, self.dtype)

    def panels(self, packed: Packed, targets: np.ndarray, threads: Threads) -> "CudaPanels":
        side = self.side if packed is self.packed else self.upload(packed)
        return CudaPanels(side if len(targets) == len(side.terms) else side.take(targets))

    def product_among(self, chosen: np.ndarray, weights: np.ndarray, threads: Threads) -> np.ndarray:
        return self.panels(self.packed, chosen, threads).product(self, chosen, weights.reshape(-1, 1))[0]

    def upload(self, packed: Packed) -> _Side:
        form = packed.form
        table = cp.asarray(packed.table)
        depth = _aligned(max(1, (3 if self._single else 1) * form.numbers + form.flags))
        factors = cp.empty((len(table), depth), cp.float16 if self._single else cp.float64)
        sizes = map(np.int32, (table.shape[1], form.numbers, form.flags))
        arguments = (table, np.int64(len(table)), *sizes, 1 / self._unit, self._flag, np.int32(depth), factors)
        self._module.get_function("expand")((-(-factors.size // _BLOCK),), (_BLOCK,), arguments)
        return _Side(factors, table[:, 0].copy(), packed.rare)

    def longest_side(self) -> int:
        """How many rows may lie along a tile. Their rare columns are spread out, so wide data allows fewer."""
        rare = self.packed.rare
        return _LONGEST_SIDE if rare is None else min(_LONGEST_SIDE, max(1, _TILE_BYTES // (8 * rare.shape[1])))

    def tile(self, rows: _Side, columns: _Side, weights: Any = None, sums: Any = None) -> Any:
        """`K(rows, columns)`, or with `weights`, add `K @ weights` to `sums` instead."""
        form = self.packed.form
        real = self.dtype.type
        count = len(columns.terms)
        tile = self._dot_products(rows.factors, columns.factors)
        rare: tuple = (np.intp(0),) * 4
        if rows.rare is not None:
            entries = columns.rare.tocoo()
            spread = cp.zeros((entries.shape[1], count), real)
            spread[cp.asarray(entries.col), cp.asarray(entries.row)] = cp.asarray(entries.data)
            starts = cp.asarray(rows.rare.indptr, cp.int64)
            places = cp.asarray(rows.rare.indices, cp.int32)
            rare = (starts, places, cp.asarray(rows.rare.data), spread)
        arguments = (
            *(tile, np.int64(len(tile)), np.int32(count), np.int32(tile.shape[1]), rows.terms, columns.terms),
            *(real(form.flags * self._flag**2), real(self._unit**2), np.int32(form.function), np.int32(form.degree)),
            *(np.int32(form.numbers), np.int32(rows.factors.shape[1]), rows.factors, columns.factors),
            *rare,
            *((np.intp(0),) * 2 if weights is None else (weights, sums)),
        )
        self._module.get_function("finish")((-(-len(tile) * _WARP // _BLOCK),), (_BLOCK,), arguments)
        return tile[:, :count]

    def _dot_products(self, rows: Any, columns: Any) -> Any:
        form = self.packed.form
        if not self._single:
            first = form.numbers if form.subtracts else 0
            return cp.ascontiguousarray(rows[:, first:] @ columns[:, first:].T)
        count, depth = columns.shape
        numbers = form.numbers
        swapped = cp.zeros((_aligned(count), depth), cp.float16)  # High halves meet low ones.
        swapped[:count] = columns
        swapped[:count, :numbers] = columns[:, numbers : 2 * numbers]
        swapped[:count, numbers : 2 * numbers] = columns[:, :numbers]
        products = cp.empty((len(rows), len(swapped)), cp.float32)
        one = np.ones(1, np.float32)
        zero = np.zeros(1, np.float32)
        # CuPy's own product of float16 arrays would round the result to float16.
        cublas.gemmEx(
            cp.cuda.device.get_cublas_handle(), cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, len(swapped), len(rows), depth,
            one.ctypes.data, swapped.data.ptr, runtime.CUDA_R_16F, depth, rows.data.ptr, runtime.CUDA_R_16F, depth,
            zero.ctypes.data, products.data.ptr, runtime.CUDA_R_32F, len(swapped),
            cublas.CUBLAS_COMPUTE_32F, cublas.CUBLAS_GEMM_DEFAULT,
        )  # fmt: skip
        return products


class CudaPanels:
    """Target rows on the device."""

    def __init__(self, side: _Side) -> None:
        self._side = side
        self._count = len(side.terms)

    def product(self, sources: CudaSources, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`weights.T @ K(chosen, targets)`."""
        sums = cp.zeros((weights.shape[1], self._count))
        for some in slices(len(chosen), sources.longest_side()):
            columns = sources.side.take(chosen[some])
            some_weights = cp.asarray(weights[some])
            for part in slices(self._count, _TILE_BYTES // (sources.dtype.itemsize * _aligned(len(some_weights)))):
                if len(sums) == 1:
                    sources.tile(self._side.take(part), columns, some_weights, sums[0, part])
                else:
                    sums[:, part] += (sources.tile(self._side.take(part), columns) @ some_weights).T
        return _download(sums)

    def values(self, sources: CudaSources, chosen: np.ndarray) -> np.ndarray:
        """`K(chosen, targets)`."""
        rows = sources.side.take(chosen)
        values = cp.empty((len(chosen), self._count), sources.dtype)
        for part in slices(self._count, sources.longest_side()):
            values[:, part] = sources.tile(rows, self._side.take(part))
        return _download(values)


def _aligned(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT


def _download(array: Any) -> np.ndarray:
    """Into page-locked memory, which the device writes several times faster."""
    return array.get(out=cupyx.empty_pinned(array.shape, array.dtype))
