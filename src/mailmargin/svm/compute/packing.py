"""Rows in the form that kernel tiles read. Each column goes where it is cheapest to multiply.

- Flags: columns with two values the same gap apart, such as one-hot columns. A word of them costs one popcount.
- Numbers: the other well-filled columns. For the RBF kernel they are centred, which protects float32 distances.
- Rare: the mostly empty columns of sparse input. They stay sparse, so wide input is never made dense.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mailmargin.support.errors import InputError
from mailmargin.support.threads import Threads
from mailmargin.svm.compute.inputs import Renumbering, chunks, row_range, split
from mailmargin.svm.compute.tiles import FUNCTIONS, Compressed, Form
from mailmargin.svm.kernels import Kernel

_LARGEST_EXPANDED = 1e5  # Past this, |x|^2 + |z|^2 - 2 x.z loses digits that matter even in float64.
_LARGEST_VALUE = {np.dtype(np.float32): 1e25, np.dtype(np.float64): 1e250}
SUM_ROUNDING = 1e-15  # Adding a value to a long float64 sum costs more than rounding it to float64 does.
_COARSEST_ARGUMENT = 1e-4


def compressed(matrix: Any, dtype: Any) -> Compressed:
    """The arrays of a CSR or CSC matrix, or of none."""
    if matrix is None:
        return Compressed(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0, dtype))
    return Compressed(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)


class Packed(NamedTuple):
    form: Form
    table: np.ndarray  # A row's term, numbers and words of flags.
    rare: Any  # CSR, or None.
    sizes: np.ndarray  # A bound on the terms that cancel in a row's argument with itself.
    regular: np.ndarray  # Whether the row has one of the two expected values in every flag.

    def rounding(self) -> np.ndarray:
        """Per row, such that the rounding error of K(x, z) is about `rounding[x] * rounding[z]` at most."""
        return rounding(self.form, self.sizes, self.table.dtype)

    def is_representable(self) -> bool:
        """Whether this precision can hold the kernel's values at all."""
        return is_representable(self.form, self.sizes, self.table.dtype)


def rounding(form: Form, sizes: np.ndarray, dtype: Any) -> np.ndarray:
    unit = 1.5 * float(np.finfo(dtype).eps) + SUM_ROUNDING  # Three roundings, to cover the worst of many rows.
    growth = 1 + math.sqrt(form.numbers) / 4
    if form.function == FUNCTIONS["poly"]:
        return np.sqrt(unit * growth * form.degree * sizes**form.degree)
    return np.sqrt(unit * growth * (1 + sizes))


def error_bound(rounding: np.ndarray, weights: np.ndarray) -> float:
    """A generous estimate of the error in `K @ weights`, whose terms' errors add like random steps."""
    return float(rounding.max() * np.sqrt(np.square(weights * rounding).sum()))


def is_representable(form: Form, sizes: np.ndarray, dtype: Any) -> bool:
    largest, limit = float(sizes.max(initial=0)), _LARGEST_VALUE[np.dtype(dtype)]
    if not largest < limit:
        return False
    if form.function == FUNCTIONS["poly"]:
        return largest == 0 or abs(form.degree * math.log(largest)) < math.log(limit)
    saturates = form.function == FUNCTIONS["sigmoid"] and dtype == np.float64
    return saturates or largest * float(np.finfo(dtype).eps) < _COARSEST_ARGUMENT


def too_large(kernel: Kernel) -> InputError:
    remedy = "lower gamma or the degree" if kernel.degree > 1 else "lower gamma"
    return InputError(
        f"The kernel's values are beyond the range or precision of float64. Scale the columns to about 1, or {remedy}."
    )


@dataclass(frozen=True)
class Layout:
    """Which columns are numbers and which are flags. After any renumbering they come first, and the rest are rare."""

    renumbering: Renumbering | None
    numbers: np.ndarray
    flags: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray

    @property
    def gap(self) -> float:
        return float((self.high[self.flags] - self.low[self.flags]).max(initial=0))

    def without_flags(self) -> "Layout":
        return replace(self, numbers=np.arange(len(self.low)), flags=self.flags[:0])

    def form(self, kernel: Kernel, dtype: Any) -> Form:
        reach = np.square((self.high - self.low)[self.numbers]).sum() * kernel.gamma
        subtracts = kernel.name == "rbf" and dtype == np.float64 and not reach < _LARGEST_EXPANDED
        flag_weight = -argument_scale(kernel) * self.gap * self.gap / 2
        return Form(
            FUNCTIONS[kernel.name], kernel.degree, len(self.numbers), len(self.flags), flag_weight, bool(subtracts)
        )

    def pack(self, rows: Any, kernel: Kernel, dtype: Any, threads: Threads) -> Packed:
        with np.errstate(over="ignore", invalid="ignore"):
            form = self.form(kernel, dtype)
        count, words = rows.shape[0], -(-len(self.flags) // (8 * np.dtype(dtype).itemsize))
        table = np.empty((count, 1 + form.numbers + words), dtype)
        packed = Packed(form, table, None, np.empty(count), np.empty(count, bool))
        parts = chunks(count, len(self.low))
        rare = threads.map(lambda part: self._pack_part(row_range(rows, part), kernel, packed, part), parts)
        if self.renumbering is None:
            return packed
        from scipy.sparse import vstack

        return packed._replace(rare=rare[0] if len(rare) == 1 else vstack(rare, format="csr"))

    @np.errstate(over="ignore", invalid="ignore")  # Overflow shows in the sizes.
    def _pack_part(self, rows: Any, kernel: Kernel, packed: Packed, part: slice) -> Any:
        """Fill `part` of the packed arrays, and return its rare columns."""
        table, scale, is_rbf = packed.table[part], argument_scale(kernel), kernel.name == "rbf"
        dense, rare = split(rows, self.renumbering, len(self.low))
        numbers = table[:, 1 : 1 + len(self.numbers)]
        chosen = dense.take(self.numbers, axis=1) if len(self.flags) else dense
        exact = np.subtract(chosen, self.mean[self.numbers] if is_rbf else 0.0, dtype=np.float64)
        np.multiply(exact, math.sqrt(scale), out=numbers, casting="same_kind")
        squares = np.zeros(len(table)) if packed.form.subtracts else scale * np.vecdot(exact, exact)
        if rare is not None:
            values = rare.data.astype(np.float64) * math.sqrt(scale)
            squares += np.bincount(np.repeat(np.arange(len(table)), np.diff(rare.indptr)), values * values, len(table))
            rare.data = values.astype(table.dtype)
        flags = dense.take(self.flags, axis=1)
        packed.regular[part] = self._pack_flags(flags, table[:, 1 + len(self.numbers) :].view(np.uint8))
        if is_rbf:
            table[:, 0], packed.sizes[part] = -squares / 2, squares
        else:  # Over the flags, x.z = (|x|^2 + |z|^2 - |x - z|^2) / 2.
            own = scale * np.einsum("ij,ij->i", flags, flags, dtype=np.float64)
            table[:, 0], packed.sizes[part] = (own + kernel.coef0) / 2, squares + own + abs(kernel.coef0)
        return rare

    def _pack_flags(self, flags: np.ndarray, words: np.ndarray) -> np.ndarray:
        low, high = self.low[self.flags], self.high[self.flags]
        if np.array_equal(low.astype(flags.dtype), low) and np.array_equal(high.astype(flags.dtype), high):
            low, high = low.astype(flags.dtype), high.astype(flags.dtype)
        raised = flags != low
        bits = np.packbits(raised, axis=1)
        words[:, : bits.shape[1]], words[:, bits.shape[1] :] = bits, 0
        return ~(raised & (flags != high)).any(axis=1)


def argument_scale(kernel: Kernel) -> float:
    """What x.z is multiplied by in the kernel's argument. The RBF's is a power of 2, not of e."""
    return 2 * kernel.gamma / math.log(2) if kernel.name == "rbf" else kernel.gamma
