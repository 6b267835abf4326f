"""Rows in the form that kernel tiles read. Each column goes where it is cheapest to multiply.

A flag is a column with only two values, such as a one-hot column, and its step is the distance between them.

- Bits: flags that share one step. A word of them costs one XOR and one bit count.
- Listed: flags with any steps, as after standardising. A row lists those that it raises (gives their rarer value),
  and each of these costs one addition.
- Numbers: the other well-filled columns. For the RBF kernel they are centred, which protects float32 distances.
- Rare: the mostly empty columns of sparse input. They stay sparse, so wide input is never made dense.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.jit import compiled
from mailmargin.support.threads import Threads
from mailmargin.svm.compute import precision
from mailmargin.svm.compute.columns import Renumbering, split
from mailmargin.svm.compute.inputs import chunks, row_range
from mailmargin.svm.compute.simd import COUNTS_BITS
from mailmargin.svm.compute.tiles import DECAY, FUNCTIONS, POWER, Compressed, Form, Table
from mailmargin.svm.kernels import Kernel

# gamma |x|^2 past which |x|^2 + |z|^2 - 2 x.z loses digits that matter even in float64.
LARGEST_EXPANDED = 1e5
# Flags in the bits of one float32.
FLAGS_IN_A_WORD = 32
# Multiply-adds that take as long as comparing two words, with a vector bit count and without.
WORD_COST = 3 if COUNTS_BITS else 7
# Listed flags whose part of a panel stays in the L1 cache, where a raised one costs as much as a multiply-add.
_LISTED_IN_CACHE = 256
# Listed flags whose room in the cache costs as much as one multiply-add.
_LISTED_FOR_ONE = 24


def listing_cost(listed: int, raised: float) -> float:
    """Multiply-adds for a pair of rows that raise `raised` of `listed` flags on average."""
    if listed == 0:
        return 0.0
    longest_in_strip = raised + math.sqrt(raised)
    cost_of_each = 1 if listed <= _LISTED_IN_CACHE else 2
    return 2 + cost_of_each * longest_in_strip + listed / _LISTED_FOR_ONE


def compressed(matrix: Any, dtype: Any) -> Compressed:
    """The arrays of a CSR or CSC matrix, or of none."""
    if matrix is None:
        return Compressed(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0, dtype))
    return Compressed(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)


class Packed(NamedTuple):
    """Rows, ready for one kernel in one precision. The first four fields are those of `tiles.Table`."""

    form: Form
    table: np.ndarray
    raised: np.ndarray
    listed_weights: np.ndarray
    rare: Any  # CSR [rows, rare columns], or None.
    sizes: np.ndarray  # [rows]: a bound on the terms that cancel in a row's argument with itself.
    regular: np.ndarray  # [rows]: whether the row has one of the two expected values in every flag.

    @classmethod
    def for_dot_products(cls, values: np.ndarray, dtype: Any) -> "Packed":
        """Rows whose kernel is their plain dot product. The tiles then multiply matrices on our own threads."""
        count, width = values.shape
        table = np.zeros((count, 1 + width), dtype)
        table[:, 1:] = values
        form = Form(POWER, 1, width, 0, 0.0, False)
        return cls(form, table, np.zeros((count, 1), np.uint16), np.empty(0, dtype), None, np.empty(0), np.empty(0))

    def for_tiles(self) -> Table:
        return Table(self.form, self.table, self.raised, self.listed_weights)

    def take(self, chosen: np.ndarray) -> "Packed":
        return self._replace(
            table=self.table[chosen],
            raised=self.raised[chosen],
            rare=None if self.rare is None else self.rare[chosen],
            sizes=self.sizes[chosen],
            regular=self.regular[chosen],
        )

    def rounding(self) -> np.ndarray:
        return precision.rounding(self.form, self.sizes, self.table.dtype)

    def is_representable(self) -> bool:
        return precision.is_representable(self.form, self.sizes, self.table.dtype)


class _Columns(NamedTuple):
    """A layout, as compiled code reads it."""

    numbers: np.ndarray
    bits: np.ndarray
    listed: np.ndarray
    mean: np.ndarray  # [columns], like the next two.
    lowered: np.ndarray  # A flag's value when it is not raised.
    raised: np.ndarray


@dataclass(frozen=True)
class Layout:
    """Which columns are numbers, bits and listed. After any renumbering they come first, and the rest are rare."""

    renumbering: Renumbering | None
    numbers: np.ndarray
    bits: np.ndarray
    listed: np.ndarray
    low: np.ndarray  # [columns that are not rare], like the next two.
    high: np.ndarray
    mean: np.ndarray

    def without_flags(self) -> "Layout":
        return replace(self, numbers=np.arange(len(self.low)), bits=self.bits[:0], listed=self.listed[:0])

    def pack(self, rows: Any, kernel: Kernel, dtype: Any, threads: Threads) -> Packed:
        """Dense or CSR rows, for a plain kernel. Values that overflow show in the sizes."""
        count = rows.shape[0]
        form = self._form(kernel, dtype)
        words = math.ceil(form.flags / (8 * np.dtype(dtype).itemsize))
        table = np.empty((count, 1 + form.numbers + words), dtype)
        raised = np.empty((count, 1 + len(self.listed)), np.uint16)
        sizes = np.zeros(count)
        regular = np.empty(count, bool)
        scale = argument_scale(kernel)

        def pack_part(part: slice) -> Any:
            dense, rare = split(row_range(rows, part), self.renumbering, len(self.low))
            if rare is not None:
                scaled = np.empty(len(rare.data), dtype)
                _scale_rare(rare.indptr, rare.data, math.sqrt(scale), scaled, sizes[part])
                rare.data = scaled
            _pack_rows(
                dense, self._columns, form, scale, kernel.coef0,
                table[part], table[part].view(np.uint8), raised[part], sizes[part], regular[part],
            )  # fmt: skip
            return rare

        rare_parts = threads.map(pack_part, chunks(count, len(self.low)))
        listed_weights = np.empty(0, dtype)
        if len(self.listed):
            listed_weights = (scale * self._squared_steps[self.listed]).astype(dtype)
            raised = raised[:, : 1 + raised[:, 0].max()].copy()
        return Packed(form, table, raised, listed_weights, _stacked(rare_parts), sizes, regular)

    def _form(self, kernel: Kernel, dtype: Any) -> Form:
        expands_safely = kernel.gamma * self._squared_diameter < LARGEST_EXPANDED
        subtracts = kernel.name == "rbf" and dtype == np.float64 and not expands_safely
        flag_weight = -argument_scale(kernel) * self._squared_bit_step / 2
        return Form(FUNCTIONS[kernel.name], kernel.degree, len(self.numbers), len(self.bits), flag_weight, subtracts)

    @cached_property
    def _squared_steps(self) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.square(self.high - self.low)

    @cached_property
    def _squared_bit_step(self) -> float:
        return float(self._squared_steps[self.bits].max(initial=0))

    @cached_property
    def _squared_diameter(self) -> float:
        """A bound on the squared distance between two rows' numbers."""
        with np.errstate(over="ignore"):
            return float(self._squared_steps[self.numbers].sum())

    @cached_property
    def _columns(self) -> _Columns:
        mostly_high = self.mean > self.low / 2 + self.high / 2
        mostly_high[self.bits] = False
        lowered = np.where(mostly_high, self.high, self.low)
        raised = np.where(mostly_high, self.low, self.high)
        numbers, bits, listed = (each.astype(np.uint32) for each in (self.numbers, self.bits, self.listed))
        return _Columns(numbers, bits, listed, self.mean, lowered, raised)


def argument_scale(kernel: Kernel) -> float:
    """What x.z is multiplied by in the kernel's argument. The RBF's is a power of 2, not of e."""
    return 2 * kernel.gamma / math.log(2) if kernel.name == "rbf" else kernel.gamma


def _stacked(rare_parts: list[Any]) -> Any:
    if len(rare_parts) == 1 or rare_parts[0] is None:
        return rare_parts[0]
    from scipy.sparse import vstack

    return vstack(rare_parts, format="csr")


@compiled(_nrt=False)
def _scale_rare(starts: np.ndarray, values: np.ndarray, factor: float, scaled: np.ndarray, squares: np.ndarray) -> None:
    """Fill `scaled` [entries] with a CSR matrix's values times `factor`. Add their squares to `squares` [rows]."""
    for row in range(len(squares)):
        for entry in range(starts[row], starts[row + 1]):
            value = factor * values[entry]
            scaled[entry] = value
            squares[row] += value * value


@compiled(_nrt=False)
def _pack_rows(
    dense: np.ndarray, columns: _Columns, form: Form, scale: float, coef0: float,
    table: np.ndarray, table_bytes: np.ndarray, raised: np.ndarray, sizes: np.ndarray, regular: np.ndarray,
) -> None:  # fmt: skip
    """Fill the last five arrays, which are those of `Packed`, from `dense` [rows, columns that are not rare].

    `table_bytes` is `table` seen as bytes. On entry, `sizes` holds the squared lengths of the rare columns.
    """
    is_rbf = form.function == DECAY
    factor = math.sqrt(scale)
    first_flag_byte = (1 + form.numbers) * table.itemsize
    for row in range(len(dense)):
        squares = 0.0
        for k in range(form.numbers):
            column = columns.numbers[k]
            centre = columns.mean[column] if is_rbf else 0.0
            value = factor * (dense[row, column] - centre)
            table[row, 1 + k] = value
            squares += value * value
        if form.subtracts:
            squares = 0.0

        is_regular = True
        bit_squares = 0.0
        for byte in range(table_bytes.shape[1] - first_flag_byte):
            eight_flags = 0
            for k in range(8 * byte, min(8 * byte + 8, form.flags)):
                column = columns.bits[k]
                value = np.float64(dense[row, column])
                is_lowered = value == columns.lowered[column]
                is_regular &= is_lowered | (value == columns.raised[column])
                eight_flags |= 0 if is_lowered else 128 >> (k & 7)
                bit_squares += value * value
            table_bytes[row, first_flag_byte + byte] = eight_flags

        # A listed flag's value is lowered + step, or lowered. Only step * step needs both rows of a pair.
        count = 0
        step_squares = 0.0
        listed_term = 0.0
        listed_size = 0.0
        for k in range(len(columns.listed)):
            column = columns.listed[k]
            lowered = columns.lowered[column]
            step = dense[row, column] - lowered
            is_regular &= (step == 0) | (dense[row, column] == columns.raised[column])
            raised[row, 1 + count] = k  # Overwritten unless the flag is raised, which spares a hard-to-guess branch.
            count += 0 if step == 0 else 1
            step_squares += step * step
            listed_term += lowered * (lowered / 2 + step)
            listed_size += lowered * lowered
        raised[row, 0] = count
        for k in range(count, len(columns.listed)):
            raised[row, 1 + k] = len(columns.listed)
        regular[row] = is_regular

        sizes[row] += squares + scale * step_squares
        if is_rbf:
            table[row, 0] = -sizes[row] / 2
        else:  # Over the bits, x.z = (|x|^2 + |z|^2 - |x - z|^2) / 2.
            table[row, 0] = scale * (bit_squares / 2 + listed_term) + coef0 / 2
            sizes[row] += scale * (bit_squares + listed_size) + abs(coef0)
