"""The kernel matrix as the exact solver sees it: computed tile by tile, with a row cache, or stored whole."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads, slices
from mailmargin.svm.compute import tiles
from mailmargin.svm.compute.cpu import BLOCK_ROWS
from mailmargin.svm.compute.devices import Device, check_device
from mailmargin.svm.compute.inputs import as_matrix, is_sparse, thinned
from mailmargin.svm.compute.layout import choose_layout
from mailmargin.svm.compute.packing import SUM_ROUNDING, Layout, too_large
from mailmargin.svm.compute.simd import aligned_empty
from mailmargin.svm.kernels import Kernel

_FEWEST_SLOTS = BLOCK_ROWS // 2
_LAYOUT_ROWS = 200  # Laying a block out costs about as much as computing this many of its rows.
_VALUES_A_SECOND = 3e9  # Read from memory by one core.
_KEPT_STRETCH = 4096  # Their float64 sums stay in the L1 cache.


class Columns(Protocol):
    """The columns of a kernel matrix that belong to some target rows."""

    keeps_values: bool

    def block(self, places: np.ndarray) -> np.ndarray:
        """The kernel among `targets[places]`, perhaps with spare columns at the end."""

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


def kernel_matrix(rows: Any, kernel: Kernel, single: bool, threads: Threads, device: str = "cpu") -> Matrix:
    """The kernel among `rows`, in float32 if `single` allows it and the values fit."""
    on_device, rows = check_device(device), as_matrix(rows)
    if kernel.name != "precomputed":
        rows = thinned(rows, threads)
        return ComputedMatrix(rows, kernel.plain(), choose_layout(rows, threads), single, threads, on_device)
    if device != "cpu":
        raise InputError('A precomputed kernel leaves nothing for a GPU to compute. Use device="cpu".')
    if is_sparse(rows) or rows.ndim != 2 or rows.shape[0] != rows.shape[1]:
        raise InputError(f"A precomputed kernel must be a dense square matrix, not one of shape {rows.shape}.")
    rounding = np.sqrt(SUM_ROUNDING * np.abs(rows.diagonal(), dtype=np.float64))
    return StoredMatrix(np.ascontiguousarray(rows), rounding, None, threads)


class ComputedMatrix:
    """Values are computed when they are asked for."""

    def __init__(
        self, rows: Any, kernel: Kernel, layout: Layout, single: bool, threads: Threads, device: Device
    ) -> None:
        self._rows, self._kernel, self._layout, self.threads, self._device = rows, kernel, layout, threads, device
        for dtype in (np.float32, np.float64) if single else (np.float64,):
            self._packed = layout.pack(rows, kernel, dtype, threads)
            if self._packed.is_representable():
                break
        else:
            raise too_large(kernel)
        self.sources = device(self._packed)
        self.rounding, self.block_rows = self.sources.rounding, self.sources.block_rows
        self.is_precise = self._packed.table.dtype == np.float64

    def panels(self, targets: np.ndarray) -> Any:
        return self.sources.panels(self._packed, targets, self.threads)

    def columns(self, targets: np.ndarray, room: int) -> Columns:
        slots = min(len(targets), room // (len(targets) * self._packed.table.itemsize))
        if self.sources.keeps_rows and len(targets) > self.block_rows and slots >= _FEWEST_SLOTS:
            return _CachedColumns(self, targets, slots)
        return _ComputedColumns(self, targets)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        support, others = np.flatnonzero(coefficients), np.flatnonzero(coefficients == 0)
        weights, products = coefficients[support], np.zeros(len(coefficients))
        if len(support):
            products[support] = self.sources.product_among(support, weights, self.threads)
        if len(support) and len(others):
            products[others] = self.panels(others).product(self.sources, support, weights.reshape(-1, 1))[0]
        return products

    def precise(self) -> "ComputedMatrix":
        return ComputedMatrix(self._rows, self._kernel, self._layout, False, self.threads, self._device)


class _ComputedColumns:
    keeps_values = False

    def __init__(self, matrix: ComputedMatrix, targets: np.ndarray) -> None:
        self._matrix, self._targets = matrix, targets

    @cached_property
    def _panels(self) -> Any:
        return self._matrix.panels(self._targets)

    def block(self, places: np.ndarray) -> np.ndarray:
        rows = self._targets[places]
        return self._matrix.panels(rows).values(self._matrix.sources, rows)

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        return self._panels.product(self._matrix.sources, sources, weights.reshape(-1, 1))[0]


class _CachedColumns(_ComputedColumns):
    """Keeps the rows of free variables, which return round after round.

    A row that reaches a bound gives up its slot at once: touching fresh memory can cost more than the kernel does.
    When every slot is taken, the least recently used make way.
    """

    keeps_values = True

    def __init__(self, matrix: ComputedMatrix, targets: np.ndarray, slots: int) -> None:
        super().__init__(matrix, targets)
        self._kept = aligned_empty((slots, self._panels.padded), self._panels.dtype)
        self._slot_of = np.full(len(matrix.rounding) + 1, -1)  # The last entry stands for a slot's lack of an owner.
        self._owner, self._last_used, self._clock = np.full(slots, -1), np.zeros(slots, np.int64), 0
        self._newcomers, self._idle_share = targets[:0], 1.0

    def block(self, places: np.ndarray) -> np.ndarray:
        rows, sources = self._targets[places], self._matrix.sources
        slots = self._touch(rows)
        self._newcomers = new = rows[slots < 0]
        # Whole rows spare the block its own layout and values, but are wasted on the rows that then do not move.
        if len(new) and self._idle_share * len(new) * len(self._targets) < len(rows) * (len(new) + _LAYOUT_ROWS):
            slots[slots < 0] = admitted = self._admit(new, np.ones(len(new), bool))
            new, admitted = new[admitted >= 0], admitted[admitted >= 0]
            self._panels.product(sources, new, np.empty((len(new), 0)), admitted, self._kept)
        if len(missing := np.flatnonzero(slots < 0)):
            panels = self._matrix.panels(rows)
            block = aligned_empty((len(rows), panels.padded), panels.dtype)
            panels.product(sources, rows[missing], np.empty((len(missing), 0)), missing, block)
        else:
            block = np.empty((len(rows), len(rows)), self._kept.dtype)
        _gather(self._kept, slots, places, block, self._matrix.threads)
        return block

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        if len(self._newcomers):
            self._idle_share = 1 - len(np.intersect1d(self._newcomers, sources, True)) / len(self._newcomers)
        slots, sums = self._touch(sources), np.zeros(len(self._targets))
        found, missing = slots >= 0, slots < 0
        if missing.any():
            new, new_weights = sources[missing], weights[missing].reshape(-1, 1)
            admitted = self._admit(new, returning[missing])
            sums = self._panels.product(self._matrix.sources, new, new_weights, admitted, self._kept)[0]
        leaving = found & ~returning
        self._slot_of[sources[leaving]] = self._owner[slots[leaving]] = -1
        self._last_used[slots[leaving]] = 0
        return _add_kept(self._kept, slots[found], weights[found], sums, self._matrix.threads)

    def _touch(self, rows: np.ndarray) -> np.ndarray:
        """The rows' slots, or -1. Until the next call, these slots are not given away."""
        self._clock += 1
        slots = self._slot_of[rows]
        self._last_used[slots[slots >= 0]] = self._clock
        return slots

    def _admit(self, sources: np.ndarray, returning: np.ndarray) -> np.ndarray:
        """A slot for each returning source while there are any to spare, else -1."""
        slots, wanted = np.full(len(sources), -1), np.flatnonzero(returning)
        spare = np.flatnonzero(self._owner < 0)
        if len(spare) < len(wanted):
            spare = np.argsort(self._last_used, kind="stable")[: np.count_nonzero(self._last_used < self._clock)]
        spare, wanted = spare[: len(wanted)], wanted[: len(spare)]
        self._slot_of[self._owner[spare]] = -1
        slots[wanted] = self._slot_of[sources[wanted]] = spare
        self._owner[spare], self._last_used[spare] = sources[wanted], self._clock
        return slots


class StoredMatrix:
    """A matrix that the user gave, or that many solves share. Its rows may have spare columns at the end."""

    block_rows = BLOCK_ROWS

    def __init__(
        self, values: np.ndarray, rounding: np.ndarray, precise: Callable[[], Matrix] | None, threads: Threads
    ) -> None:
        self.values, self.rounding, self._precise, self._threads = values, rounding, precise, threads
        self.is_precise = precise is None

    def columns(self, targets: np.ndarray, room: int) -> Columns:
        count = len(self.values)
        if not BLOCK_ROWS < len(targets) < count or len(targets) ** 2 * self.values.itemsize > room:
            return _StoredColumns(self.values, np.arange(count), targets, self._threads)
        compact, slot_of = np.empty((len(targets), len(targets)), self.values.dtype), np.full(count, -1)
        _gather(self.values, targets, targets, compact, self._threads)
        slot_of[targets] = np.arange(len(targets))
        return _StoredColumns(compact, slot_of, targets, self._threads)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        support = np.flatnonzero(coefficients)
        return _add_kept(self.values, support, coefficients[support], np.zeros(len(coefficients)), self._threads)

    def precise(self) -> Matrix:
        return self if self._precise is None else self._precise()


class _StoredColumns:
    keeps_values = True

    def __init__(self, values: np.ndarray, slot_of: np.ndarray, targets: np.ndarray, threads: Threads) -> None:
        self._values, self._slot_of, self._slots, self._threads = values, slot_of, slot_of[targets], threads

    def block(self, places: np.ndarray) -> np.ndarray:
        self._threads.check()
        if len(places) == len(self._values):
            return self._values
        block, slots = np.empty((len(places), len(places)), self._values.dtype), self._slots[places]
        _gather(self._values, slots, slots, block, self._threads)
        return block

    def product(self, sources: np.ndarray, weights: np.ndarray, returning: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self._values))
        return _add_kept(self._values, self._slot_of[sources], weights, sums, self._threads)[self._slots]


def _add_kept(
    kept: np.ndarray, slots: np.ndarray, weights: np.ndarray, sums: np.ndarray, threads: Threads
) -> np.ndarray:
    threads.map(
        lambda part: tiles.add_kept_rows(kept, slots, weights, part.start, sums[part]),
        slices(len(sums), _KEPT_STRETCH, threads.count, 64),
        len(slots) * len(sums) / _VALUES_A_SECOND,
    )
    return sums


def _gather(kept: np.ndarray, slots: np.ndarray, columns: np.ndarray, block: np.ndarray, threads: Threads) -> None:
    threads.map(
        lambda part: tiles.gather_kept(kept, slots[part], columns, block[part]),
        slices(len(slots), 1024, threads.count),
        3 * len(slots) * len(columns) / _VALUES_A_SECOND,  # Scattered values come slower.
    )
