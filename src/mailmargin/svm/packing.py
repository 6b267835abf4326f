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
from mailmargin.svm.kernels import Kernel
from mailmargin.svm.threads import Threads, slices
from mailmargin.svm.tiles import FUNCTIONS, Compressed, Form

# The share of filled rows at which a column costs the same in the inverted index as in the dense table.
_FLAG_DENSITY, _NUMBER_DENSITY = 1 / 32, 1 / 12
_FEWEST_FLAGS = 4  # A word costs as much as three numbers.
_FEWEST_RARE = 16  # Having an inverted index at all costs about as much as this many numbers.
_FEWEST_THINNED = 500  # Columns.
_CHUNK_ENTRIES = 1 << 18  # Stays in the L2 cache between NumPy calls.
_WIDEST_LOOKUP = 1 << 24
_LARGEST_EXPANDED = 1e5  # Past this, |x|^2 + |z|^2 - 2 x.z loses digits that matter even in float64.
_LARGEST_VALUE = {np.dtype(np.float32): 1e25, np.dtype(np.float64): 1e250}
_COARSEST_ARGUMENT = 1e-4


def is_sparse(rows: Any) -> bool:
    return hasattr(rows, "tocsr")


def as_matrix(rows: Any) -> Any:
    """A float array, or CSR without repeated entries. Copies only when it must."""
    rows = rows.tocsr() if is_sparse(rows) else np.asarray(rows)
    if rows.dtype not in (np.float32, np.float64):
        rows = rows.astype(np.float64)
    if is_sparse(rows) and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def thinned(rows: Any, threads: Threads) -> Any:
    """A large array that is nearly all zeros as CSR. Any other rows as they are."""
    if is_sparse(rows) or rows.size < 4 * _CHUNK_ENTRIES or rows.shape[1] < _FEWEST_THINNED:
        return rows
    sample = rows[:: max(1, len(rows) // 32)]
    if np.count_nonzero(sample) > _NUMBER_DENSITY * sample.size:
        return rows
    from scipy.sparse import vstack

    return vstack(threads.map(lambda part: _to_csr(rows[part]), _chunks(*rows.shape)), format="csr")


def _to_csr(dense: np.ndarray) -> Any:
    """Several times faster than SciPy's conversion."""
    from scipy.sparse import csr_array

    rows, columns = np.divmod(np.flatnonzero(dense != 0), dense.shape[1])
    return csr_array((dense[rows, columns], columns, np.searchsorted(rows, np.arange(len(dense) + 1))), dense.shape)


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
    unit = float(np.finfo(dtype).eps) / 2
    growth = 1 + math.sqrt(form.numbers) / 4
    if form.function == FUNCTIONS["poly"]:
        return np.sqrt(unit * growth * form.degree * sizes**form.degree)
    return np.sqrt(unit * (1 + growth * sizes))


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
class Renumbering:
    """Puts the columns in use in a new order, and all the others in one last column."""

    used: np.ndarray
    places: np.ndarray
    lookup: np.ndarray | None  # By old column, unless there are too many of those.

    @classmethod
    def of(cls, used: np.ndarray, order: np.ndarray, width: int) -> "Renumbering":
        places = np.empty(len(used), np.int32)
        places[order] = np.arange(len(used))
        if width > _WIDEST_LOOKUP:
            return cls(used, places, None)
        lookup = np.full(width, len(used), np.int32)
        lookup[used] = places
        return cls(used, places, lookup)

    def apply(self, rows: Any) -> Any:
        from scipy.sparse import csr_array

        rows = rows if is_sparse(rows) else _to_csr(rows)
        if self.lookup is not None:
            columns = self.lookup.take(rows.indices)
        else:
            found = np.searchsorted(self.used, rows.indices).clip(max=len(self.used) - 1)
            columns = np.where(self.used[found] == rows.indices, self.places[found], len(self.used))
        return csr_array((rows.data, columns, rows.indptr), shape=(rows.shape[0], len(self.used) + 1))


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
        parts = _chunks(count, len(self.low))
        rare = threads.map(lambda part: self._pack_part(row_range(rows, part), kernel, packed, part), parts)
        if self.renumbering is None:
            return packed
        from scipy.sparse import vstack

        return packed._replace(rare=rare[0] if len(rare) == 1 else vstack(rare, format="csr"))

    @np.errstate(over="ignore", invalid="ignore")  # Overflow shows in the sizes.
    def _pack_part(self, rows: Any, kernel: Kernel, packed: Packed, part: slice) -> Any:
        """Fill `part` of the packed arrays, and return its rare columns."""
        table, scale, is_rbf = packed.table[part], argument_scale(kernel), kernel.name == "rbf"
        dense, rare = _split(rows, self.renumbering, len(self.low))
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


def choose_layout(rows: Any, threads: Threads) -> Layout:
    count, width = rows.shape
    if not is_sparse(rows) or width * count * _NUMBER_DENSITY <= rows.nnz:
        return _survey(rows, None, width, threads)
    if width > _WIDEST_LOOKUP:
        used, filled = np.unique(np.append(rows.indices, 0), return_counts=True)
    else:
        filled = np.bincount(rows.indices, minlength=width)
        used = np.flatnonzero(filled)
        filled = filled[used]
    common = filled >= _FLAG_DENSITY * count
    layout = _survey_common(rows, used, common, threads)
    thin = np.flatnonzero(common)[layout.numbers]
    common[thin[filled[thin] < _NUMBER_DENSITY * count]] = False
    if width - common.sum() < _FEWEST_RARE:
        return _survey(rows, None, width, threads)
    return layout if common.sum() == len(layout.low) else _survey_common(rows, used, common, threads)


def _survey_common(rows: Any, used: np.ndarray, common: np.ndarray, threads: Threads) -> Layout:
    renumbering = Renumbering.of(used, np.argsort(~common, kind="stable"), rows.shape[1])
    return _survey(rows, renumbering, int(common.sum()), threads)


def _survey(rows: Any, renumbering: Renumbering | None, width: int, threads: Threads) -> Layout:
    def survey_part(part: slice) -> Extent:
        return extent(_split(row_range(rows, part), renumbering, width)[0])

    return layout_from(threads.map(survey_part, _chunks(rows.shape[0], width)), rows.shape[0], renumbering)


class Extent(NamedTuple):
    """What some rows hold in each column."""

    low: np.ndarray
    high: np.ndarray
    total: np.ndarray
    two_valued: np.ndarray


@np.errstate(over="ignore", invalid="ignore")
def extent(dense: Any) -> Extent:
    low, high = dense.min(axis=0), dense.max(axis=0)
    return Extent(low, high, dense.sum(axis=0), ((dense == low) | (dense == high)).all(axis=0))


@np.errstate(over="ignore", invalid="ignore")
def layout_from(extents: list[Extent], count: int, renumbering: Renumbering | None = None) -> Layout:
    lows, highs, totals, two_valued = map(np.array, zip(*extents, strict=True))
    low, high = lows.min(axis=0).astype(np.float64), highs.max(axis=0).astype(np.float64)
    two_valued = (two_valued & ((lows == low) | (lows == high)) & ((highs == low) | (highs == high))).all(axis=0)
    gaps, is_flag = high - low, np.zeros(len(low), bool)
    if len(candidates := gaps[two_valued & (gaps > 0)]) >= _FEWEST_FLAGS:
        distinct, columns = np.unique(candidates, return_counts=True)
        if columns.max() >= _FEWEST_FLAGS:
            is_flag = two_valued & ((gaps == distinct[columns.argmax()]) | (gaps == 0))
    mean = (totals.sum(axis=0, dtype=np.float64) / count).clip(low, high)
    return Layout(renumbering, np.flatnonzero(~is_flag), np.flatnonzero(is_flag), low, high, mean)


def _chunks(count: int, width: int) -> list[slice]:
    return slices(count, max(64, _CHUNK_ENTRIES // max(width, 1)))


def row_range(rows: Any, part: slice) -> Any:
    """`rows[part]`, without the copy that SciPy would make."""
    if part.stop - part.start == rows.shape[0]:
        return rows
    if not is_sparse(rows):
        return rows[part]
    some, starts = type(rows)((part.stop - part.start, rows.shape[1])), rows.indptr[part.start : part.stop + 1]
    entries = slice(starts[0], starts[-1])
    some.data, some.indices, some.indptr = rows.data[entries], rows.indices[entries], starts - starts[0]
    return some


def _split(rows: Any, renumbering: Renumbering | None, common: int) -> tuple[np.ndarray, Any]:
    """The common columns as an array, and the rare ones as CSR."""
    if renumbering is None:
        return (rows.toarray() if is_sparse(rows) else rows), None
    rows = renumbering.apply(rows)
    return rows[:, :common].toarray(), rows[:, common:]
