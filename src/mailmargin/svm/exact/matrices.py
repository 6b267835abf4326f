"""The kernel matrix as the exact solver sees it: computed tile by tile, stored whole, or with each row twice."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads
from mailmargin.svm.compute import stored
from mailmargin.svm.compute.cpu import BLOCK_ROWS, Sources
from mailmargin.svm.compute.devices import Device, check_device
from mailmargin.svm.compute.inputs import as_matrix, is_sparse, thinned
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.compute.packing import Packed
from mailmargin.svm.compute.precision import SUM_ROUNDING, too_large
from mailmargin.svm.exact.row_cache import CachedColumns, ComputedColumns
from mailmargin.svm.kernels import Kernel

# Rows that a cache must hold to be of use: as many as one working set carries over to the next.
_FEWEST_SLOTS = BLOCK_ROWS // 2
# Multiply-adds for a kernel value, above which halving them repays storing and transposing the whole matrix.
_WORTH_MIRRORING = 400
# Rows below which the bands of a triangle would be most of the matrix anyway.
_FEWEST_MIRRORED_ROWS = 256


class Columns(Protocol):
    """The columns of a kernel matrix that belong to some target rows."""

    keeps_values: bool

    def block(self, places: np.ndarray) -> np.ndarray:
        """The kernel among `targets[places]`, perhaps with spare columns at the end. `places` is in ascending order."""

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        """`weights @ K(sources, targets)` in float64. The sources marked `returning` may well be asked for again."""


class Matrix(Protocol):
    block_rows: int  # The best size for a working set.
    rounding: np.ndarray  # The error of K(x, z) is about rounding[x] * rounding[z] at most.
    is_precise: bool  # False in float32.

    def columns(self, targets: np.ndarray, room: int) -> Columns:
        """With `room` bytes to keep values in, the sources must be among the targets. With none, they may be any."""

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """`K @ coefficients`."""

    def precise(self) -> "Matrix":
        """The same matrix in float64."""


def kernel_matrix(
    rows: Any, kernel: Kernel, single: bool, threads: Threads, device: str = "cpu"
) -> "ComputedMatrix | StoredMatrix":
    """The kernel among `rows`, in float32 if `single` allows it and the values fit."""
    on_device = check_device(device)
    rows = as_matrix(rows)
    if kernel.name == "precomputed":
        return _given_matrix(rows, threads, device)
    rows = thinned(rows, threads)
    kernel = kernel.plain()
    layout = choose_layout(rows, kernel, threads, on_device.lists_flags)

    @functools.cache
    def in_float64() -> Packed:
        packed = layout.pack(rows, kernel, np.float64, threads)
        if not packed.is_representable():
            raise too_large(kernel)
        return packed

    if single and (packed := layout.pack(rows, kernel, np.float32, threads)).is_representable():
        return ComputedMatrix(packed, in_float64, threads, on_device)
    return ComputedMatrix(in_float64(), in_float64, threads, on_device)


def _given_matrix(values: Any, threads: Threads, device: str) -> "StoredMatrix":
    if device != "cpu":
        raise InputError('A precomputed kernel leaves nothing for a GPU to compute. Use device="cpu".')
    if is_sparse(values) or values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(f"A precomputed kernel must be a dense square matrix, not one of shape {values.shape}.")
    rounding = np.sqrt(SUM_ROUNDING * np.abs(values.diagonal(), dtype=np.float64))
    return StoredMatrix(np.ascontiguousarray(values), rounding, None, threads)


class ComputedMatrix:
    """Values are computed when they are asked for."""

    def __init__(self, packed: Packed, in_float64: Callable[[], Packed], threads: Threads, device: Device) -> None:
        self.packed = packed
        self._in_float64 = in_float64
        self._threads = threads
        self._device = device
        self.sources = device(packed)
        self.rounding = self.sources.rounding()
        self.block_rows = device.block_rows
        self.is_precise = packed.table.dtype == np.float64

    def take(self, chosen: np.ndarray, threads: Threads) -> "ComputedMatrix":
        """The kernel among some of the rows, which need not be surveyed and packed again."""
        return ComputedMatrix(self.packed.take(chosen), lambda: self._in_float64().take(chosen), threads, self._device)

    def columns(self, targets: np.ndarray, room: int) -> Columns:
        slots = min(len(targets), room // (len(targets) * self.packed.table.itemsize))
        if self.sources.keeps_rows and len(targets) > self.block_rows and slots >= _FEWEST_SLOTS:
            return CachedColumns(self.sources, targets, self._threads, slots)
        return ComputedColumns(self.sources, targets, self._threads)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        support = np.flatnonzero(coefficients)
        others = np.flatnonzero(coefficients == 0)
        weights = coefficients[support]
        products = np.zeros(len(coefficients))
        if len(support):
            products[support] = self.sources.product_among(support, weights, self._threads)
        if len(support) and len(others):
            products[others] = self.columns(others, 0).product(support, weights, np.zeros(len(support), bool))
        return products

    def whole(self) -> np.ndarray:
        """Every value, perhaps with spare columns at the end."""
        if isinstance(self.sources, Sources) and len(self.rounding) > _FEWEST_MIRRORED_ROWS:
            return self.sources.whole_matrix(self._threads)
        everyone = np.arange(len(self.rounding))
        return self.columns(everyone, 0).block(everyone)

    def stored(self, room: int) -> "StoredMatrix | None":
        """The whole matrix, if it fits in `room` bytes and its values are dear enough to gain from its symmetry."""
        sources = self.sources
        if not isinstance(sources, Sources) or sources.pair_cost < _WORTH_MIRRORING:
            return None
        if len(self.rounding) ** 2 * self.packed.table.itemsize > room:
            return None
        precise = None if self.is_precise else self.precise
        return StoredMatrix(self.whole(), self.rounding, precise, self._threads)

    def precise(self) -> "ComputedMatrix":
        if self.is_precise:
            return self
        return ComputedMatrix(self._in_float64(), self._in_float64, self._threads, self._device)


class StoredMatrix:
    """A matrix that the user gave, or that many solves share. Its rows may have spare columns at the end."""

    block_rows = BLOCK_ROWS

    def __init__(
        self, values: np.ndarray, rounding: np.ndarray, precise: Callable[[], Any] | None, threads: Threads
    ) -> None:
        self.values = values
        self.rounding = rounding
        self.is_precise = precise is None
        self._precise = precise
        self._threads = threads

    def take(self, chosen: np.ndarray, threads: Threads) -> "StoredMatrix":
        """The kernel among some of the rows of a matrix that is precise."""
        return StoredMatrix(_among(self.values, chosen, threads), self.rounding[chosen], None, threads)

    def columns(self, targets: np.ndarray, room: int) -> Columns:
        count = len(self.values)
        if not BLOCK_ROWS < len(targets) < count or len(targets) ** 2 * self.values.itemsize > room:
            return _StoredColumns(self.values, np.arange(count), targets, self._threads)
        slot_of = np.full(count, -1)
        slot_of[targets] = np.arange(len(targets))
        return _StoredColumns(_among(self.values, targets, self._threads), slot_of, targets, self._threads)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        support = np.flatnonzero(coefficients)
        products = np.zeros(len(coefficients))
        stored.add_rows(self.values, support, coefficients[support], products, self._threads)
        return products

    def precise(self) -> "ComputedMatrix | StoredMatrix":
        return self if self._precise is None else self._precise()


class _StoredColumns:
    keeps_values = True

    def __init__(self, values: np.ndarray, slot_of: np.ndarray, targets: np.ndarray, threads: Threads) -> None:
        self._values = values
        self._slot_of = slot_of
        self._slots = slot_of[targets]
        self._threads = threads

    def block(self, places: np.ndarray) -> np.ndarray:
        self._threads.check()
        if len(places) == len(self._values):
            return self._values
        return _among(self._values, self._slots[places], self._threads)

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self._values))
        stored.add_rows(self._values, self._slot_of[sources], weights, sums, self._threads)
        return sums[self._slots]


def _among(values: np.ndarray, chosen: np.ndarray, threads: Threads) -> np.ndarray:
    block = np.empty((len(chosen), len(chosen)), values.dtype)
    stored.gather(values, chosen, chosen, block, threads)
    return block


class DoubledMatrix:
    """The kernel among regression's variables, of which 2r and 2r + 1 are both row r. Each value is computed once."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.block_rows = matrix.block_rows
        self.rounding = np.repeat(matrix.rounding, 2)
        self.is_precise = matrix.is_precise

    def columns(self, targets: np.ndarray, room: int) -> Columns:
        rows, place_of = _distinct(targets // 2)
        return _DoubledColumns(self._matrix.columns(rows, room), place_of)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return np.repeat(self._matrix.times(coefficients[::2] + coefficients[1::2]), 2)

    def precise(self) -> Matrix:
        return DoubledMatrix(self._matrix.precise())


class _DoubledColumns:
    def __init__(self, columns: Columns, place_of: np.ndarray) -> None:
        self._columns = columns
        self._place_of = place_of  # For each target variable, its row's place among the columns.
        self.keeps_values = columns.keeps_values

    def block(self, places: np.ndarray) -> np.ndarray:
        row_places, repeated = _distinct(self._place_of[places])
        block = self._columns.block(row_places)
        return block if len(row_places) == len(places) else _among(block, repeated, Threads(1))

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        rows, repeated = _distinct(sources // 2)
        either_returns = np.bincount(repeated, returning) > 0
        return self._columns.product(rows, np.bincount(repeated, weights), either_returns)[self._place_of]


def _distinct(ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and the place of each value among them."""
    is_new = np.ones(len(ascending), bool)
    is_new[1:] = ascending[1:] != ascending[:-1]
    return ascending[is_new], np.cumsum(is_new) - 1
